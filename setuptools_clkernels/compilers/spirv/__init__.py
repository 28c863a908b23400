"""SPIR-V 1.0, left unoptimised for the driver to compile."""

from .compiler import Spirv

__all__ = ["Spirv"]
