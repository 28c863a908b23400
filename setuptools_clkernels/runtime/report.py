"""Prints how many programs were prebuilt when the process ends, under CLKERNELS_REPORT=1."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
from pathlib import Path

from .on_import import when_imported
from .shared import Origin, Watcher, shared

# Tells child processes the files of their parents' reports, so that they count there too.
_FILES_VARIABLE = "_CLKERNELS_REPORT_FILES"
_PREBUILT = "prebuilt"  # a line of such a file is this word, or a source build's seconds


def start_report() -> None:
    """Start counting, unless another package's loader has."""
    if shared.is_reporting:
        return
    shared.is_reporting = True
    with contextlib.suppress(OSError):  # a report is not worth stopping the process for
        when_imported(_Report().watch)


class _Report(Watcher):
    """Counts builds in a temporary file, to which child processes add theirs."""

    def __init__(self) -> None:
        import tempfile

        handle, self.file = tempfile.mkstemp(prefix="clkernels-report-")
        os.close(handle)
        self.parents_files = json.loads(os.environ.get(_FILES_VARIABLE, "[]"))
        self.files = [*self.parents_files, self.file]
        os.environ[_FILES_VARIABLE] = json.dumps(self.files)
        atexit.register(self._print, os.getpid())

    def watch(self) -> None:
        from . import patch

        patch.add_watcher(self)

    def after_build(self, program: object, origin: Origin | None, seconds: float) -> None:
        is_prebuilt = origin is not None and origin.format != "source"
        self._count(_PREBUILT if is_prebuilt else str(seconds))

    def declared(self, loader: str, name: str, options: object, origin: Origin) -> None:
        if origin.format != "source":  # a source build is counted when it ends
            self._count(_PREBUILT)

    def _count(self, line: str) -> None:
        for file in filter(os.path.exists, self.files):  # a parent may have ended
            with contextlib.suppress(OSError), Path(file).open("a") as counts:
                counts.write(f"{line}\n")

    def _print(self, process_id: int) -> None:
        if process_id != os.getpid():
            return  # this is a fork, and its parent prints
        with contextlib.suppress(OSError):
            lines = Path(self.file).read_text("ascii").split()
            Path(self.file).unlink()
            if self.parents_files and not lines:
                return  # a child that built nothing stays silent
            seconds = sum(float(line) for line in lines if line != _PREBUILT)
            print(
                f"clkernels: {lines.count(_PREBUILT)} of {len(lines)} programs prebuilt, "
                f"{seconds:.2f} s spent building the rest",
                file=sys.stderr,
            )
