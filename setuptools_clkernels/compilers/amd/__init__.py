"""Code objects for AMD's ROCm and PAL drivers, from clang and ROCm's device libraries."""

from .compiler import Amd, dialect

__all__ = ["Amd", "dialect"]
