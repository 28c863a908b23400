"""Holds the state that all loaders in a process share.

Each package has its own copy of the loader, possibly from another release. The copies
meet in one module with a fixed name. A release may add fields and methods to what is
defined here, but must not change or remove any.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

if TYPE_CHECKING:
    from collections.abc import Sequence

    import pyopencl as cl

    from .options import Options

ORIGIN_ATTRIBUTE = "_clkernels_origin"  # set on programs and on kernels


class Origin(NamedTuple):
    """Where a program's code came from, and why nothing better was used."""

    format: str  # "native", "ptx", "spirv", "cache" or "source"
    target: str | None = None  # such as "nvidia:sm_90"
    passed_over: tuple[tuple[str, str], ...] = ()  # pairs of what, and why
    from_driver: bool = True  # the vendor's own compiler made the code, and not clang

    @classmethod
    def of_a_miss(cls, reason: str) -> Origin:
        """Describe a source build that happened for one reason."""
        return cls("source", None, (("prebuilt code", reason),))

    def __str__(self) -> str:
        lines = [self.format]
        if self.target:
            compiler = "the vendor's own compiler" if self.from_driver else "clang"
            lines = [f"{self.format} ({self.target})", f"  compiled by {compiler}"]
        targets_by_reason: dict[str, list[str]] = {}
        for target, reason in self.passed_over:
            targets_by_reason.setdefault(reason, []).append(target)
        for reason, targets in targets_by_reason.items():
            lines.append(f"  passed over {', '.join(targets)}: {reason}")
        return "\n".join(lines)


class Finder(Protocol):
    """Looks for a text among one package's prebuilt programs.

    A finder may have an attribute `without_cache`, which is the finder to use when the
    caller of `build` gave `cache_dir=False`.
    """

    def __call__(
        self,
        context: cl.Context,
        text: str | bytes,
        options: str,
        devices: Sequence[cl.Device],
        /,
    ) -> tuple[cl.Program | None, Origin]:
        """Return a built program and its origin, or None and the reasons for the miss."""


class Watcher(Protocol):
    """Is told of each build. The recorder and `CLKERNELS_REPORT` are watchers."""

    def before_build(self, program: cl.Program, options: Any) -> Any:
        """Return the options to build with. The program is not built yet."""
        return options

    def substitute(self, program: cl.Program) -> cl.Program | None:
        """Return a built program to use in place of one that the driver refused, or None."""
        return None

    def after_build(
        self, program: cl.Program, origin: Origin | None, seconds: float
    ) -> None:
        """Note that a build has ended. `origin` is None if the build raised an error."""

    def declared(self, loader: str, name: str, options: Options, origin: Origin) -> None:
        """Note that a kernel was loaded by name. If `origin` is source, a build follows."""


class _SharedState:
    def __init__(self) -> None:
        self.finders: list[Finder] = []
        self.watchers: list[Watcher] = []
        # By the program's OpenCL handle, since a kernel can outlive its Program object.
        self.origins: dict[int, Origin] = {}
        self.is_patched = False
        self.is_reporting = False


def _shared_module(name: str) -> _SharedState:
    """Return the module of this name, after adding the fields that it lacks."""
    module = sys.modules.setdefault(name, ModuleType(name))
    for field, value in vars(_SharedState()).items():
        vars(module).setdefault(field, value)
    return cast("_SharedState", module)


shared = _shared_module("_clkernels_shared_1")
