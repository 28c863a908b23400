"""What all the loaders of a process share: their programs' origins, and the report.

Each package has a copy of the loader, perhaps of another release, so they meet in a
module of a fixed name. A release may add a field to it, and may change none.
"""

from __future__ import annotations

import atexit
import os
import sys
from contextvars import ContextVar
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from .on_import import when_imported

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    import pyopencl as cl

    from .options import Options

    # A built program and its origin, or None and why source must serve.
    Loaded = tuple[cl.Program | None, "Origin"]
    # Takes a context, a text, all of its options and the devices to build for.
    Finder = Callable[[cl.Context, str | bytes, str, Sequence[cl.Device]], Loaded]

ORIGIN_ATTRIBUTE = "_clkernels_origin"  # of a program or a kernel, in every release


class Origin(NamedTuple):
    """Where a program's code came from, and why nothing better served."""

    format: str  # "native", "ptx", "spirv", "cache" or "source"
    target: str | None = None  # such as "nvidia:sm_90"
    passed_over: tuple[tuple[str, str], ...] = ()  # (what, why)
    from_driver: bool = True  # the vendor's own compiler made the code, and not clang

    @classmethod
    def missed(cls, reason: str) -> Origin:
        """Describe a source build that has one reason."""
        return cls("source", None, (("prebuilt code", reason),))

    def __str__(self) -> str:
        lines = [self.format]
        if self.target:
            maker = "the vendor's own compiler" if self.from_driver else "clang"
            lines = [f"{self.format} ({self.target})", f"  compiled by {maker}"]
        by_reason: dict[str, list[str]] = {}
        for what, why in self.passed_over:
            by_reason.setdefault(why, []).append(what)
        for why, whats in by_reason.items():
            lines.append(f"  passed over {', '.join(whats)}: {why}")
        return "\n".join(lines)


class Watcher(Protocol):
    """Hears of each build. The recorder and the report are watchers."""

    def before_build(self, program: cl.Program, options: Any) -> Any:
        """Return the options to go on with. The program is not built yet."""
        return options

    def substitute(self, program: cl.Program) -> cl.Program | None:
        """Return a built program to use for one that the driver refused, or None."""
        return None

    def after_build(
        self, program: cl.Program, origin: Origin | None, seconds: float
    ) -> None:
        """Hear that a build has ended. `origin` is None if it raised."""

    def declared(self, loader: str, name: str, options: Options, origin: Origin) -> None:
        """Hear that a kernel was asked for by name. If it needs source, a build follows."""


class _Fields:
    def __init__(self) -> None:
        self.finders: list[Finder] = []
        self.watchers: list[Watcher] = []
        self.origins: dict[int, Origin] = {}  # by handle: a kernel can outlive its Program
        self.is_patched = False
        self.is_reporting = False
        # False within a build whose caller gave `cache_dir=False`.
        self.may_cache = ContextVar("may_cache", default=True)


def _meet(name: str) -> _Fields:
    module = sys.modules.setdefault(name, ModuleType(name))
    for field, value in vars(_Fields()).items():
        vars(module).setdefault(field, value)
    return cast("_Fields", module)


shared = _meet("_clkernels_shared_1")


def start_report() -> None:
    """Under CLKERNELS_REPORT=1, print one line at exit, whatever the number of loaders."""
    if os.environ.get("CLKERNELS_REPORT", "") not in ("", "0") and not shared.is_reporting:
        shared.is_reporting = True
        report = _Report()
        atexit.register(lambda: print(report, file=sys.stderr))
        when_imported(report.watch)


class _Report(Watcher):
    prebuilt = from_source = 0
    seconds = 0.0

    def watch(self) -> None:
        from . import patch

        patch.add_watcher(self)

    def after_build(self, program: object, origin: Origin | None, seconds: float) -> None:
        if origin and origin.format != "source":
            self.prebuilt += 1
        else:
            self.from_source += 1
            self.seconds += seconds

    def declared(self, loader: str, name: str, options: object, origin: Origin) -> None:
        self.prebuilt += origin.format != "source"

    def __str__(self) -> str:
        return (
            f"clkernels: {self.prebuilt} of {self.prebuilt + self.from_source} programs "
            f"prebuilt, {self.seconds:.2f} s spent building the rest"
        )
