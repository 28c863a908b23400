"""Writes and reads the log of a recorded command: one file of events for each process."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from . import events
from .events import Event

# A process that cannot write to the log deletes this file, which works even on a full disk.
_COMPLETE_MARKER = "nothing-is-lost"


class LogContents(NamedTuple):
    """The events of all processes of one run."""

    events: list[Event]
    is_complete: bool  # false if some event could not be written


class Log:
    """The log in one folder. The command's processes write it, and our process reads it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written_hashes: set[int] = set()
        self._lock = threading.Lock()

    def start(self) -> None:
        """Mark the empty log as complete. Call this before the command starts."""
        (self.folder / _COMPLETE_MARKER).touch()

    def write(self, event: Event) -> None:
        """Append an event to this process's file, unless the same event is there already.

        Nothing is buffered, because the process may crash or exit without cleaning up.
        """
        line = events.to_line(event)
        with self._lock:
            if hash(line) in self._written_hashes:
                return
            self._written_hashes.add(hash(line))
            try:
                with (self.folder / f"{os.getpid()}.jsonl").open("ab") as file:
                    file.write(line.encode())
            except OSError:
                (self.folder / _COMPLETE_MARKER).unlink(missing_ok=True)

    def describe_process(self) -> None:
        """Log the modules that this Python has imported, and whether it has loaded OpenCL."""
        maps = Path("/proc/self/maps")  # exists only on Linux
        with contextlib.suppress(OSError):  # the working folder may have been deleted
            search_path = [str(Path(entry).absolute()) for entry in sys.path]
            has_opencl = maps.exists() and b"libOpenCL" in maps.read_bytes()
            self.write(events.ProcessDescribed(search_path, _top_modules(), has_opencl))

    def read(self) -> LogContents:
        """Return the events of all processes, and whether the log is complete."""
        all_events = []
        is_complete = (self.folder / _COMPLETE_MARKER).exists()
        for file in sorted(self.folder.glob("*.jsonl")):
            for line in file.read_bytes().splitlines():
                try:
                    all_events.append(events.from_line(line))
                except ValueError:  # the process could not finish the line
                    is_complete = False
        return LogContents(all_events, is_complete)


def _top_modules() -> dict[str, str]:
    """Return the file of each imported top-level module, by the module's name."""
    files = {}
    for name, module in sorted(sys.modules.copy().items()):
        if "." not in name and issubclass(type(module), ModuleType):
            # `getattr` would make a lazy module load itself.
            attributes = object.__getattribute__(module, "__dict__")
            files[name] = str(attributes.get("__file__") or "")
    return files
