"""Cubins and PTX for NVIDIA's driver, from clang, our library and `ptxas`."""

from .compiler import Nvidia

__all__ = ["Nvidia"]
