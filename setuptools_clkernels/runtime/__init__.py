"""Loads this package's OpenCL kernels, using prebuilt code where it fits the device.

setuptools-clkernels copies this folder into each wheel as `_clkernels`, and replaces it
at every build. Calls go only downwards in this list, and may skip a line:

    public                  the functions that a package calls
    by_name, patch          the two ways in: `load_kernel`, and `pyopencl.Program.build`
    building                offers a text to each package's loader, then builds from source
    loading                 tries each piece of code that `find` returns
    find                    looks a program up in the index, and ranks its code
    driver                  calls OpenCL
    internals               uses pyopencl's private names

May import: only itself, the standard library, pyopencl and what pyopencl requires.
"""

from . import public
from .public import *  # noqa: F403
from .public import __getattr__ as __getattr__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .patch import Program

__all__ = ["Program"]
__all__ += public.__all__
