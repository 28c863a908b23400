"""A per-user cache of bytes: checked for damage, written atomically and bounded in size."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import zlib
from pathlib import Path

from ..errors import DamagedDataError

logger = logging.getLogger("clkernels")

_BLOCK, _CHECK_BYTES = 4096, 24


def are_enabled() -> bool:
    """Whether the loader may use its caches. It follows pyopencl's switch."""
    disabled = os.environ.get("PYOPENCL_NO_CACHE", "").lower()
    return disabled in ("", "0", "n", "no", "f", "false", "off")


@functools.cache
def this_system() -> tuple[str, ...]:
    """The kernel's release, the process's architecture and the OS's release.

    Drivers' binaries follow all three.
    """
    import platform

    process = platform.release(), platform.machine(), str(sys.maxsize)
    if sys.platform != "linux":
        return *process, platform.version()
    try:
        distribution = platform.freedesktop_os_release()
    except OSError:
        distribution = {}
    return *process, distribution.get("ID", ""), distribution.get("VERSION_ID", "")


class Cache:
    """A cache that cannot be read or written costs time, and nothing else."""

    def __init__(self, name: str, max_bytes: int) -> None:
        from platformdirs import user_cache_dir

        root = os.environ.get("CLKERNELS_CACHE_DIR") or user_cache_dir("clkernels")
        self.folder = Path(root, name)
        self.max_bytes = max_bytes

    def get(self, key: str) -> bytes | None:
        """Raises DamagedDataError for a damaged entry, which is then removed."""
        file = f"{self.folder}{os.sep}{key}"  # every start waits for this, and Path is slow
        try:
            with open(file, "rb", buffering=0) as opened:  # noqa: PTH123
                check, data = opened.read(_CHECK_BYTES), opened.read()
        except OSError:
            return None
        if check != _check(key, data):
            with contextlib.suppress(OSError):
                Path(file).unlink()
            raise DamagedDataError(f"the cache entry {file} is damaged")
        with contextlib.suppress(OSError):
            os.utime(file)  # trimming goes by last use
        return data

    def exists(self) -> bool:
        return os.path.isdir(self.folder)  # noqa: PTH112  (it never raises)

    def has(self, key: str) -> bool:
        return os.path.isfile(self.folder / key)  # noqa: PTH113  (it never raises)

    def put(self, key: str, data: bytes) -> None:
        try:
            self.put_or_raise(key, data)
        except OSError as error:
            logger.debug("cannot write to the cache: %s", error)

    def put_or_raise(self, key: str, data: bytes) -> None:
        """Raises OSError, and then leaves no part of the entry."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = self.folder / f"{key}.{os.urandom(8).hex()}.partial"
        try:
            partial.write_bytes(_check(key, data) + data)
            partial.replace(self.folder / key)
        finally:
            partial.unlink(missing_ok=True)
        self._make_room(len(data))

    def _make_room(self, added: int) -> None:
        """Looking at every entry is slow, so that waits until a share of the limit is used.

        The tally has a byte for each block that was written since the last look.
        """
        slack, file = (
            self.max_bytes // 8,
            self.folder.with_name(f"{self.folder.name}.tally"),
        )
        with file.open("ab") as tally:
            tally.write(b"." * (added // _BLOCK + 1))
            is_due = tally.tell() * _BLOCK > slack
        if is_due:
            file.write_bytes(b"")
            self._trim(self.max_bytes - slack)

    def _trim(self, max_bytes: int) -> None:
        """Remove the entries that were used longest ago, until the rest fit."""
        entries = []
        with os.scandir(self.folder) as files:
            for file in files:
                with contextlib.suppress(OSError):  # another process may be trimming
                    status = file.stat()
                    entries.append((status.st_mtime, status.st_size, file.name))
        total = 0
        for _, size, name in sorted(entries, reverse=True):
            total += size
            if total > max_bytes:
                (self.folder / name).unlink(missing_ok=True)


def _check(key: str, data: bytes) -> bytes:
    return b"%014d %08x\n" % (len(data), zlib.crc32(data, zlib.crc32(key.encode())))
