"""Keeps the lines of JSON by which a recorded command's processes tell what they build."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

# A process that cannot write removes this file, which a full disk still allows.
_WHOLE = "nothing-is-lost"


class Log:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[int] = set()  # the hashes of the lines
        self._lock = threading.Lock()

    def start(self) -> None:
        (self.folder / _WHOLE).touch()

    def write(self, event: dict[str, Any]) -> None:
        """Write an event at once, since the process may crash, or end as a fork does."""
        line = json.dumps(event) + "\n"
        with self._lock:
            if hash(line) not in self._written:
                self._written.add(hash(line))
                try:
                    with (self.folder / f"{os.getpid()}.jsonl").open("ab") as file:
                        file.write(line.encode())
                except OSError:
                    (self.folder / _WHOLE).unlink(missing_ok=True)

    def describe_process(self) -> None:
        """Write what this Python has imported so far, and whether it has loaded OpenCL."""
        maps = Path("/proc/self/maps")  # only Linux has it
        with contextlib.suppress(OSError):  # its working folder may be gone
            path = [str(Path(entry).absolute()) for entry in sys.path]
            modules = sorted({name.partition(".")[0] for name in list(sys.modules)})
            has_opencl = maps.exists() and b"libOpenCL" in maps.read_bytes()
            self.write({"path": path, "modules": modules, "has_opencl": has_opencl})

    def read(self) -> tuple[list[dict[str, Any]], bool]:
        """Return the events of all processes, and whether none is lost."""
        events, is_whole = [], (self.folder / _WHOLE).exists()
        for file in sorted(self.folder.glob("*.jsonl")):
            for line in file.read_bytes().splitlines():
                try:
                    events.append(json.loads(line))
                except ValueError:  # its process could not finish it
                    is_whole = False
        return events, is_whole
