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

if TYPE_CHECKING:
    from .core.errors import (
        ClKernelsError,
        DamagedDataError,
        DamagedDataWarning,
        NoArtifactError,
        NoDeviceError,
        SourceError,
        UnknownKernelError,
    )
    from .dropin import Program
    from .public import (
        Origin,
        default_context,
        load_kernel,
        load_program,
        origin,
        patch_pyopencl,
        warm,
    )

# On an older Python, all builds from source.
if sys.hexversion >= 0x030A0000:
    from . import public as _interface
else:
    from . import unbuilt as _interface  # type: ignore[no-redef]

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
    "warm",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        return getattr(_interface, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
