"""Cubins and PTX for NVIDIA's driver, from clang, our library and `ptxas`."""

from .compiler import Nvidia
from .dialect import DIALECT

__all__ = ["DIALECT", "Nvidia"]
