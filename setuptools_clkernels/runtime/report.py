"""CLKERNELS_REPORT=1: one line as the process ends, whatever the number of its loaders."""

from __future__ import annotations

import atexit
import sys
from typing import Any

from .meeting import shared
from .origins import Origin
from .waiting import when_imported


def start() -> None:
    if not shared.is_reporting:
        shared.is_reporting = True
        report = _Report()
        atexit.register(lambda: print(report, file=sys.stderr))
        when_imported(report.watch)


class _Report:
    prebuilt = from_source = 0
    seconds = 0.0

    def watch(self) -> None:
        from . import seam

        seam.add_watcher(self)

    def before_build(self, program: object, options: Any) -> Any:
        return options

    def substitute(self, program: object) -> None:
        return None

    def after_build(self, program: object, found: Origin | None, seconds: float) -> None:
        if found and found.format != "source":
            self.prebuilt += 1
        else:
            self.from_source += 1
            self.seconds += seconds

    def declared(self, loader: str, name: str, options: object, found: Origin) -> None:
        self.prebuilt += found.format != "source"

    def __str__(self) -> str:
        return (
            f"clkernels: {self.prebuilt} of {self.prebuilt + self.from_source} programs "
            f"prebuilt, {self.seconds:.2f} s spent building the rest"
        )
