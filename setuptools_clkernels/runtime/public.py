"""Defines the functions that packages call. Importing them does not import pyopencl."""

from __future__ import annotations

import functools
import os
import sys
from typing import TYPE_CHECKING, Any

from .errors import (
    ClKernelsError,
    DamagedDataError,
    DamagedDataWarning,
    NoArtifactError,
    NoDeviceError,
    SourceError,
    UnknownKernelError,
)
from .on_import import when_imported
from .shared import Origin

if TYPE_CHECKING:
    from collections.abc import Mapping

    import pyopencl as cl

    from .options import DefineValue
    from .warming import Warmed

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

# An older Python runs only this file and its imports, and builds everything from source.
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
    The program comes from prebuilt code if some fits, and from source otherwise: `origin`
    tells which. Raises UnknownKernelError, or pyopencl's error from a source build.
    """
    _prepare_to_import()
    from . import by_name

    return by_name.load_program(name, context, defines or {})


def load_kernel(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, DefineValue] | None = None,
    entry: str | None = None,
) -> cl.Kernel:
    """Return a new Kernel of the program that `load_program` gives for these arguments.

    `entry` names the kernel function. By default it is the program's only function, or
    else the one called `name`. Raises UnknownKernelError if there is no such function.
    """
    _prepare_to_import()
    from . import by_name

    program = by_name.load_program(name, context, defines or {})
    return by_name.create_kernel(program, name, entry)


def default_context() -> cl.Context:
    """Return the context that is used when none is given. PYOPENCL_CTX picks its device.

    It is made once for each package. Raises NoDeviceError if there is no device.
    """
    _prepare_to_import()
    from . import by_name

    return by_name.context_or_default(None)


def origin(built: cl.Program | cl.Kernel) -> Origin:
    """Tell where the code of a built program, or of a kernel, came from.

    Printed, the result also lists the artifacts that were passed over, with the reasons.
    Raises ValueError for a program that is not built, or that was made from a binary.
    """
    if _IS_OLD_PYTHON:
        return Origin.of_a_miss(_NEEDS_NEWER_PYTHON)
    _prepare_to_import()
    from . import building

    return building.origin_of(built)


@functools.lru_cache
def patch_pyopencl() -> None:
    """Let every `pyopencl.Program` of this process find this package's prebuilt code.

    That includes the programs which pyopencl's own arrays and algorithms build. It takes
    effect once pyopencl is imported, and does nothing if pyopencl is absent or a mock. A
    program that is not prebuilt always builds from source, as it may be another package's.
    """

    def add_this_package() -> None:
        _prepare_to_import()
        from . import patch

        patch.add_this_package()

    when_imported(add_this_package)


def warm(
    context: cl.Context | None = None, *, jobs: int | None = None, for_image: bool = False
) -> Warmed:
    """Have the user's driver compile each program that has no native code for the device.

    `context` defaults to `default_context()`, and `jobs` to one process for each core.
    With `for_image`, the results also serve under another Linux kernel, as a container
    image needs. Returns the counts, and each program that failed. Raises ClKernelsError
    if this machine cannot compile or store anything. Finished programs are always kept.
    """
    _prepare_to_import()
    from . import by_name, warming

    return warming.warm_package(by_name.context_or_default(context), jobs, for_image)


def __getattr__(name: str) -> Any:
    """Provide `Program`, which cannot exist before pyopencl is imported."""
    if name != "Program":
        raise AttributeError(f"module {__package__!r} has no attribute {name!r}")
    if _IS_OLD_PYTHON:
        import pyopencl

        return pyopencl.Program
    _prepare_to_import()
    from . import patch

    return patch.Program


def _prepare_to_import() -> None:
    """Check Python's version, and import pyopencl before the rest of the loader does."""
    if _IS_OLD_PYTHON:
        raise ClKernelsError(_NEEDS_NEWER_PYTHON)
    # Importing pyopencl may run `patch_pyopencl`'s action, which must not find one of our
    # modules half imported.
    import pyopencl  # noqa: F401


if os.environ.get("CLKERNELS_REPORT", "") not in ("", "0"):
    from .report import start_report

    start_report()
