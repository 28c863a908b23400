# Written by `clkernels init`. Commit it, and do not edit it.
"""Stands in for the loader of prebuilt OpenCL code, which replaces it in a wheel.

It has the same names as that loader, and builds every program from source. In a
checkout it uses the real loader if it can: see the end of this file.
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Mapping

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


class ClKernelsError(Exception):
    """The base class of the loader's errors."""


class DamagedDataError(ClKernelsError):
    """A stored file is missing or damaged."""


class NoArtifactError(ClKernelsError):
    """Nothing prebuilt fits, and CLKERNELS_FORMATS forbids a source build."""


class NoDeviceError(ClKernelsError):
    """This machine has no usable OpenCL device."""


class SourceError(ClKernelsError):
    """A source file, a define or a build option is not usable."""


class UnknownKernelError(ClKernelsError, KeyError):
    """No declaration or kernel function has the name asked for."""


class DamagedDataWarning(UserWarning):
    """A damaged file was skipped. The result is still right."""


class Origin(NamedTuple):
    """Where a program's code came from, and why nothing better was used."""

    format: str
    target: str | None = None
    passed_over: tuple[tuple[str, str], ...] = ()
    from_driver: bool = True

    def __str__(self) -> str:
        reasons = [f"  passed over {what}: {why}" for what, why in self.passed_over]
        return "\n".join([self.format, *reasons])


class Warmed(NamedTuple):
    """What `warm` did."""

    built: int
    cached: int
    native: int
    failed: tuple[tuple[str, str], ...]


def load_program(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, str | bool | int | float] | None = None,
) -> cl.Program:
    """Return a program from `[tool.clkernels.kernels]`. This needs the loader."""
    raise ClKernelsError(_why_no_loader())


def load_kernel(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, str | bool | int | float] | None = None,
    entry: str | None = None,
) -> cl.Kernel:
    """Return a kernel from `[tool.clkernels.kernels]`. This needs the loader."""
    raise ClKernelsError(_why_no_loader())


@functools.lru_cache
def default_context() -> cl.Context:
    """Return the context that is used when none is given."""
    import pyopencl

    try:
        return pyopencl.create_some_context(interactive=False)
    except (pyopencl.Error, RuntimeError) as error:
        raise NoDeviceError(f"No OpenCL device can be used ({error}).") from None


def origin(built: cl.Program | cl.Kernel) -> Origin:
    """Tell where the code of a program or a kernel came from."""
    return Origin("source", None, (("prebuilt code", _why_no_loader()),))


def patch_pyopencl() -> None:
    """Let `pyopencl.Program` find prebuilt code. Without the loader there is none."""


def warm(
    context: cl.Context | None = None,
    *,
    jobs: int | None = None,
    for_image: bool = False,
) -> Warmed:
    """Compile the package's programs ahead of time. This needs the loader."""
    raise ClKernelsError(_why_no_loader())


def _why_no_loader() -> str:
    if _is_in_a_checkout():
        return "this checkout is not built: run `pip install -e .`"
    return "this package was built without setuptools-clkernels"


def _is_in_a_checkout() -> bool:
    """Tell whether this is `_clkernels/__init__.py` in a checkout."""
    file = Path(__file__).absolute()
    if file.name != "__init__.py":
        return False
    site_packages = file.parent
    for _ in __name__.split("."):
        site_packages = site_packages.parent
    return not any(site_packages.glob("*.dist-info"))


def _find_loader() -> bool:
    """Add the real loader's modules to this package, and tell whether that worked."""
    if sys.hexversion < 0x030A0000 or not _is_in_a_checkout():
        return False
    # An editable install writes the loader into this folder, which git ignores.
    built = Path(__file__).absolute().with_name(".built")
    if (built / "public.py").exists():
        sys.modules[__name__].__path__.append(str(built))
        return True
    if importlib.util.find_spec("setuptools_clkernels"):
        plugin = importlib.import_module("setuptools_clkernels.hooks.checkout")
        plugin.serve(__name__)
        return True
    return False


if __name__ == "__main__":
    sys.exit(_why_no_loader())

if not TYPE_CHECKING:
    _has_loader = _find_loader()
    if _has_loader:
        from .public import (
            ClKernelsError,
            DamagedDataError,
            DamagedDataWarning,
            NoArtifactError,
            NoDeviceError,
            Origin,
            SourceError,
            UnknownKernelError,
            default_context,
            load_kernel,
            load_program,
            origin,
            patch_pyopencl,
            warm,
        )

    def __getattr__(name: str) -> object:
        """Provide `Program` on demand, since it needs pyopencl to be imported."""
        if name != "Program":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = f"{__name__}.public" if _has_loader else "pyopencl"
        return importlib.import_module(module).Program
