"""Defines the functions that packages call. Importing them does not import pyopencl."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

from .errors import *  # noqa: F403
from .on_import import when_imported
from .shared import Origin, start_report

if TYPE_CHECKING:
    from collections.abc import Mapping

    import pyopencl as cl

    from . import load
    from .options import DefineValue
    from .warming import Warmed

# ruff: noqa: F405
__all__ = [
    "ClKernelsError",
    "DamagedDataError",
    "DamagedDataWarning",
    "NoArtifactError",
    "NoDeviceError",
    "Origin",
    "SourceError",
    "UnknownKernelError",
    "default_context",
    "load_kernel",
    "load_program",
    "origin",
    "patch_pyopencl",
    "warm",
]

# On an older Python only this file and its imports run, and texts build from source.
_IS_OLD_PYTHON = sys.hexversion < 0x030A0000
_NEEDS_NEWER_PYTHON = "the loader needs Python 3.10 or later"


def load_program(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, DefineValue] | None = None,
) -> cl.Program:
    """Return the built program that `[tool.clkernels.kernels]` declares as `name`.

    `context` defaults to `default_context()`, and `defines` override the declared ones.
    It comes from prebuilt code where some fits, and from source otherwise: `origin`
    tells which. Raises UnknownKernelError, or pyopencl's error from a source build.
    """
    _import_the_loader()
    return load.program_by_name(name, context, defines or {})


def load_kernel(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, DefineValue] | None = None,
    entry: str | None = None,
) -> cl.Kernel:
    """Return a new Kernel of the program that `load_program` gives for these arguments.

    It is the kernel function `entry`, else the one called `name`, else the only one.
    Raises UnknownKernelError if there is no such function.
    """
    program = load_program(name, context, defines=defines)
    return load.kernel_of(program, name, entry)


def default_context() -> cl.Context:
    """Return the context that is used when none is given. PYOPENCL_CTX picks its device.

    It is made once for each package. Raises NoDeviceError if there is no device.
    """
    _import_the_loader()
    return load.context_or_default(None)


def origin(built: cl.Program | cl.Kernel) -> Origin:
    """Tell where the code of a built program, or of a kernel, came from.

    Printed, the result also lists the artifacts that were passed over, with the reasons.
    Raises ValueError for a program that is not built, or that was made from a binary.
    """
    if _IS_OLD_PYTHON:
        return Origin.missed(_NEEDS_NEWER_PYTHON)
    _import_the_loader()
    return load.origin_of(built)


@functools.lru_cache
def patch_pyopencl() -> None:
    """Let every `pyopencl.Program` of this process find this package's prebuilt code.

    It takes effect when pyopencl is imported, or at once if it has been, and does nothing
    where pyopencl is absent or a mock. It reaches the programs that pyopencl's own arrays
    and algorithms build. A miss always builds from source, since the program may be
    another package's.
    """

    def offer_our_programs() -> None:
        _import_the_loader()
        load.offer_to_pyopencl()

    when_imported(offer_our_programs)


def warm(
    context: cl.Context | None = None, *, jobs: int | None = None, for_image: bool = False
) -> Warmed:
    """Build, with the user's own driver, each program that has no native code for it.

    `context` defaults to `default_context()`, and `jobs` to one process for each core.
    `for_image`: the entries are also to serve under another Linux kernel. Returns the
    counts, with each program that failed. Raises ClKernelsError if this machine cannot
    build or keep any. What was built until then, or until an interruption, is kept.
    """
    _import_the_loader()
    from .warming import warm_package

    return warm_package(load.context_or_default(context), jobs, for_image)


def __getattr__(name: str) -> Any:
    """Give `Program`, which cannot exist before pyopencl is imported."""
    if name != "Program":
        raise AttributeError(f"module {__package__!r} has no attribute {name!r}")
    if _IS_OLD_PYTHON:
        import pyopencl

        return pyopencl.Program
    _import_the_loader()
    return load.Program


def _import_the_loader() -> None:
    """Import `load`, and with it every module that a load can need."""
    global load
    if _IS_OLD_PYTHON:
        raise ClKernelsError(_NEEDS_NEWER_PYTHON)
    # pyopencl comes first: what waits for it would otherwise find `load` half imported.
    import pyopencl  # noqa: F401

    from . import load


start_report()
