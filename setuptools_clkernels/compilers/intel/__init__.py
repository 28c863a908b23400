"""zebin for Intel GPUs, from `ocloc`, which runs the driver's own compiler."""

from .compiler import Intel

__all__ = ["Intel"]
