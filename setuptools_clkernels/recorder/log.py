"""Writes and reads the log of a recorded command: one file of events for each process."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from pathlib import Path
from types import ModuleType

from . import events
from .events import Event

# A process that cannot write to the log deletes this file, which works even on a full disk.
_COMPLETE = "nothing-is-lost"


class Log:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[int] = set()  # the hashes of the lines
        self._lock = threading.Lock()

    def start(self) -> None:
        (self.folder / _COMPLETE).touch()

    def write(self, event: Event) -> None:
        """Write an event at once, since the process may crash, or exit without clean-up."""
        line = events.to_line(event)
        with self._lock:
            if hash(line) in self._written:
                return
            self._written.add(hash(line))
            try:
                with (self.folder / f"{os.getpid()}.jsonl").open("ab") as file:
                    file.write(line.encode())
            except OSError:
                (self.folder / _COMPLETE).unlink(missing_ok=True)

    def describe_process(self) -> None:
        """Write what this Python has imported so far, and whether it has loaded OpenCL."""
        maps = Path("/proc/self/maps")  # only Linux has it
        with contextlib.suppress(OSError):  # the working folder may be gone
            search_path = [str(Path(entry).absolute()) for entry in sys.path]
            has_opencl = maps.exists() and b"libOpenCL" in maps.read_bytes()
            self.write(events.ProcessDescribed(search_path, _top_modules(), has_opencl))

    def read(self) -> tuple[list[Event], bool]:
        """Return the events of all processes, and whether the log is complete."""
        found = []
        is_complete = (self.folder / _COMPLETE).exists()
        for file in sorted(self.folder.glob("*.jsonl")):
            for line in file.read_bytes().splitlines():
                try:
                    found.append(events.from_line(line))
                except ValueError:  # its process could not finish the line
                    is_complete = False
        return found, is_complete


def _top_modules() -> dict[str, str]:
    """Return the file of each top-level module that is imported."""
    files = {}
    for name, module in sorted(sys.modules.copy().items()):
        if "." not in name and issubclass(type(module), ModuleType):
            # Not `getattr`, which would make a lazy module load itself.
            attributes = object.__getattribute__(module, "__dict__")
            files[name] = str(attributes.get("__file__") or "")
    return files
