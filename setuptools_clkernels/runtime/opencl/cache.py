"""A per-user cache of bytes: hash-checked, written atomically and bounded in size."""

from __future__ import annotations

import contextlib
import logging
import os
import tempfile
from pathlib import Path

from ..errors import DamagedDataError
from ..source.identity import digest

logger = logging.getLogger("clkernels")


class Cache:
    """A cache that cannot be read or written costs time, and nothing else."""

    def __init__(self, name: str, max_bytes: int) -> None:
        from platformdirs import user_cache_dir

        root = os.environ.get("CLKERNELS_CACHE_DIR") or user_cache_dir("clkernels")
        self.folder = Path(root, name)
        self.max_bytes = max_bytes

    def get(self, key: str) -> bytes | None:
        file = self.folder / key
        try:
            check, _, data = file.read_bytes().partition(b"\n")
        except OSError:
            return None
        if check != _check(key, data):
            with contextlib.suppress(OSError):
                file.unlink()
            raise DamagedDataError(f"the cache entry {file} is damaged")
        with contextlib.suppress(OSError):
            os.utime(file)  # trim() goes by last use
        return data

    def put(self, key: str, data: bytes) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle, partial = tempfile.mkstemp(dir=self.folder, suffix=".partial")
            with os.fdopen(handle, "wb") as file:
                file.write(_check(key, data) + b"\n" + data)
            Path(partial).replace(self.folder / key)
        except OSError as error:
            logger.debug("cannot write to the cache: %s", error)

    def trim(self) -> None:
        """Remove the entries that were used longest ago, until the rest fit."""
        entries = []
        with contextlib.suppress(OSError):
            for file in self.folder.iterdir():
                with contextlib.suppress(OSError):  # another process may be trimming
                    status = file.stat()
                    entries.append((status.st_mtime, status.st_size, file))
        total = 0
        for _, size, file in sorted(entries, reverse=True):
            total += size
            if total > self.max_bytes:
                with contextlib.suppress(OSError):
                    file.unlink()


def _check(key: str, data: bytes) -> bytes:
    return digest(key.encode() + data).encode()
