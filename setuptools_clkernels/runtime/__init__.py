"""Loads this package's OpenCL kernels, prebuilt where an artifact fits the device.

setuptools-clkernels copies this folder into each wheel as `_clkernels`, and
replaces it at every build.

Every start of the package pays for importing it, so what a plain load does not
need is imported where it is used.

May import: only itself, the standard library, pyopencl and what pyopencl requires.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if sys.hexversion < 0x030A0000 and not TYPE_CHECKING:
    from .unbuilt import *  # noqa: F403  (all builds from source)
else:
    from .errors import (
        ClKernelsError,
        DamagedDataError,
        DamagedDataWarning,
        NoArtifactError,
        NoDeviceError,
        SourceError,
        UnknownKernelError,
    )
    from .loader import default_context, load_kernel, load_program
    from .origins import Origin, origin

if TYPE_CHECKING:
    from .dropin import Program, patch_pyopencl

__all__ = [
    "ClKernelsError",
    "DamagedDataError",
    "DamagedDataWarning",
    "NoArtifactError",
    "NoDeviceError",
    "Origin",
    "Program",
    "SourceError",
    "UnknownKernelError",
    "default_context",
    "load_kernel",
    "load_program",
    "origin",
    "patch_pyopencl",
]


def __getattr__(name: str) -> object:
    # Subclassing pyopencl.Program imports pyopencl, so that waits for a caller.
    if name in ("Program", "patch_pyopencl"):
        from . import dropin

        return getattr(dropin, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
