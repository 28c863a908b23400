"""Loads this package's OpenCL kernels, prebuilt where an artifact fits the device.

setuptools-clkernels copies this folder into each wheel as `_clkernels`, and
replaces it at every build. To follow a call, read `public`, `load`, `choose` and
`driver`, in that order.

May import: only itself, the standard library, pyopencl and what pyopencl requires.
"""

from . import public
from .public import *  # noqa: F403
from .public import __getattr__ as __getattr__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .load import Program

__all__ = ["Program"]
__all__ += public.__all__
