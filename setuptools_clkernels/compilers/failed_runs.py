"""Keeps the files on which a compiler failed, so that its command can be run again."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from ..runtime.source import digest

_KEPT_SECONDS = 24 * 60 * 60


class FailedRuns:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(
        self, scratch: Path, command: Sequence[str], shared: Path
    ) -> tuple[Path, list[str]]:
        """A copy of `scratch`, and the command with copies of what it names in `shared`."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        words = list(command)
        for position, file in enumerate(map(Path, command)):
            if (
                file.parent == shared
            ):  # named by its content, and too large to copy each time
                words[position] = str(copy := self.folder / file.name)
                if not copy.exists():
                    shutil.copyfile(file, copy)
                os.utime(copy)
        files = b"".join(file.read_bytes() for file in sorted(scratch.iterdir()))
        own = self.folder / digest(" ".join(words).encode() + files)[:12]
        shutil.copytree(scratch, own, dirs_exist_ok=True)
        return own, words

    def trim(self) -> None:
        with contextlib.suppress(OSError):  # another build may be trimming
            for entry in self.folder.iterdir():
                if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    (shutil.rmtree if entry.is_dir() else Path.unlink)(entry)
