# Written by `clkernels init`. Commit it, and do not edit it.
"""Lets this package run from a plain checkout, where no kernel is prebuilt.

A wheel has the real loader in this file's place. An editable install puts that into
the folder `.built` beside it. With neither, programs build from source.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

if TYPE_CHECKING:
    import pyopencl as cl
    from pyopencl import Program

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
# A freezer does not see the loader's modules from here, and leaves them out.
_IS_FROZEN = getattr(sys, "frozen", False) or "__compiled__" in globals()  # by Nuitka


# fmt: off
class ClKernelsError(Exception): ...
class DamagedDataError(ClKernelsError): ...
class DamagedDataWarning(UserWarning): ...
class NoArtifactError(ClKernelsError): ...
class NoDeviceError(ClKernelsError): ...
class SourceError(ClKernelsError): ...
class UnknownKernelError(ClKernelsError, KeyError): ...
# fmt: on


class Origin(NamedTuple):
    format: str
    target: str | None = None
    passed_over: tuple[tuple[str, str], ...] = ()
    from_driver: bool = True


def origin(built: cl.Program | cl.Kernel) -> Origin:
    return Origin("source", None, (("prebuilt code", _why()),))


def patch_pyopencl() -> None:
    """There is nothing prebuilt to find."""


def default_context() -> cl.Context:
    _refuse()


def load_program(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, str | float] | None = None,
) -> cl.Program:
    _refuse()


def load_kernel(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, str | float] | None = None,
    entry: str | None = None,
) -> cl.Kernel:
    _refuse()


def warm(
    context: cl.Context | None = None, *, jobs: int | None = None, for_image: bool = False
) -> object:
    _refuse()


def _refuse() -> NoReturn:
    raise ClKernelsError(_why())


def _why() -> str:
    if sys.hexversion < 0x030A0000:
        return "the loader needs Python 3.10 or later"
    if _IS_FROZEN:
        return (
            "this application was frozen from a checkout: install the package's "
            "wheel, and freeze that"
        )
    return (
        "this checkout is not built: run `pip install -e .` (with uv, `uv sync "
        "--reinstall`), or install setuptools-clkernels to run it from source"
    )


def _program_class(name: str) -> object:
    """pyopencl is imported only for a caller who asks for `Program`."""
    if name != "Program":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return (
        sys.modules.get(f"{__name__}.public") or importlib.import_module("pyopencl")
    ).Program


def _take_the_real_loader() -> None:
    built = Path(__file__).with_name(".built")
    if (built / "index.json").exists():
        globals()["__path__"].append(str(built))
    elif importlib.util.find_spec("setuptools_clkernels"):
        importlib.import_module("setuptools_clkernels.hooks.checkout").serve(__name__)
    else:
        return
    loader = importlib.import_module(f"{__name__}.public")
    globals().update({name: getattr(loader, name) for name in __all__ if name != "Program"})


globals()["__getattr__"] = _program_class
if "__path__" in globals() and sys.hexversion >= 0x030A0000 and not _IS_FROZEN:
    _take_the_real_loader()
