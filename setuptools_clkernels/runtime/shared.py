"""Holds what all the loaders of a process share: their programs' origins, and the report.

Each package has a copy of the loader, perhaps of another release, so they meet in a
module of a fixed name. A release may add a field to it, and may change none.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
from contextvars import ContextVar
from pathlib import Path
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
_REPORT_FILES = "_CLKERNELS_REPORT_FILES"  # those of this process and of its parents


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
    """Print one line at exit under CLKERNELS_REPORT=1, whatever the number of loaders."""
    if os.environ.get("CLKERNELS_REPORT", "") not in ("", "0") and not shared.is_reporting:
        shared.is_reporting = True
        with contextlib.suppress(OSError):  # no report is better than no process
            when_imported(_Report().watch)


class _Report(Watcher):
    """Counts builds in a temporary file, to which all the process's children add theirs."""

    def __init__(self) -> None:
        import tempfile

        handle, self.file = tempfile.mkstemp(prefix="clkernels-report-")
        os.close(handle)
        self.files = [*json.loads(os.environ.get(_REPORT_FILES, "[]")), self.file]
        os.environ[_REPORT_FILES] = json.dumps(self.files)
        atexit.register(self._print, os.getpid())

    def watch(self) -> None:
        from . import patch

        patch.add_watcher(self)

    def after_build(self, program: object, origin: Origin | None, seconds: float) -> None:
        line = "prebuilt" if origin and origin.format != "source" else seconds
        for file in filter(os.path.exists, self.files):  # a parent may have ended
            with contextlib.suppress(OSError), Path(file).open("a") as counts:
                counts.write(f"{line}\n")

    def declared(self, loader: str, name: str, options: object, origin: Origin) -> None:
        if origin.format != "source":
            self.after_build(None, origin, 0)

    def _print(self, process: int) -> None:
        if process != os.getpid():
            return  # a fork
        with contextlib.suppress(OSError):
            lines = Path(self.file).read_text("ascii").split()
            Path(self.file).unlink()
            seconds = sum(float(line) for line in lines if line != "prebuilt")
            counts = f"{lines.count('prebuilt')} of {len(lines)} programs prebuilt"
            report = f"clkernels: {counts}, {seconds:.2f} s spent building the rest"
            if lines or self.files == [self.file]:  # a child that built nothing is silent
                print(report, file=sys.stderr)
