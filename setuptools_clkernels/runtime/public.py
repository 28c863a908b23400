"""The whole interface at once, for `unbuilt.py`, which stands in for `__init__.py`."""

from .dropin import Program, patch_pyopencl
from .errors import *  # noqa: F403
from .loader import default_context, load_kernel, load_program
from .origins import Origin, origin

__all__ = [
    "Origin",
    "Program",
    "default_context",
    "load_kernel",
    "load_program",
    "origin",
    "patch_pyopencl",
]
