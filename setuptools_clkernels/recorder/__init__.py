"""`clkernels record`: watches a command's use of pyopencl, in all its processes."""

from .session import Summary, record

__all__ = ["Summary", "record"]
