"""Keeps a per-user cache of bytes: checked for damage, written atomically, bounded in size.

The loader stores only binaries that the user's own driver made, in `warm` or from SPIR-V.
"""

import contextlib
import os
import platform
import sys
import zlib
from functools import cache
from pathlib import Path

from platformdirs import user_cache_dir

from .device import Device
from .digests import digest, encode
from .errors import DamagedDataError
from .source import MIB

CODE_BYTES = 4096 * MIB
_CHECK_BYTES = 24


class Cache:
    """A folder with one file for each entry. A folder that cannot be read counts as empty."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self.max_bytes = max_bytes
        self._room = 0  # the bytes that may be added before the folder is trimmed again

    def exists(self) -> bool:
        return os.path.isdir(self.folder)  # noqa: PTH112  (it never raises)

    def has(self, key: str) -> bool:
        return os.path.isfile(self.folder / key)  # noqa: PTH113  (it never raises)

    def get(self, key: str) -> bytes | None:
        """Read an entry, or return None. A damaged one is deleted, and raises DamagedDataError."""
        file = self.folder / key
        try:
            with file.open("rb", buffering=0) as opened:
                check = opened.read(_CHECK_BYTES)
                data = opened.read()
        except OSError:
            return None
        if check != _check(key, data):
            with contextlib.suppress(OSError):
                file.unlink()
            raise DamagedDataError(f"the cache entry {file} is damaged")
        with contextlib.suppress(OSError):
            os.utime(file)  # trimming goes by last use
        return data

    def put(self, key: str, data: bytes) -> None:
        """Write an entry, or raise OSError."""
        write_whole(self.folder / key, _check(key, data) + data)
        self._room -= len(data)
        if self._room < 0:
            self._room = self.max_bytes // 8
            self._trim(self.max_bytes - self._room)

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


def write_whole(file: Path, data: bytes) -> None:
    """Write a file so that an interruption leaves the old one or the new one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f"{file.name}.{os.urandom(8).hex()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def cache_root() -> Path:
    """Return the folder of all our caches. If the user has no home, it is not writable."""
    chosen = os.path.expanduser(os.environ.get("CLKERNELS_CACHE_DIR", ""))  # noqa: PTH111
    return Path(chosen) if chosen else _usual_root()


def code_cache() -> Cache | None:
    """Return the loader's cache, or None if PYOPENCL_NO_CACHE turns caches off."""
    switch = os.environ.get("PYOPENCL_NO_CACHE", "").lower()
    is_on = switch in ("", "0", "n", "no", "f", "false", "off")
    return _code_cache_in(cache_root()) if is_on else None


def code_key(content: object, device: Device, *, for_image: bool = False) -> str:
    """Return the cache key for the binary that this device's driver makes of `content`.

    With `for_image`, the key does not depend on the version of the Linux kernel, since a
    container runs on its host's.
    """
    return digest(encode([content, _driver_and_system(device, for_image)]))


@cache
def _usual_root() -> Path:
    with contextlib.suppress(RuntimeError):
        if (folder := Path(user_cache_dir("clkernels"))).is_absolute():
            return folder
    return Path(os.devnull, "no-home")


@cache
def _code_cache_in(root: Path) -> Cache:
    return Cache(root / "code-2", CODE_BYTES)


@cache
def _driver_and_system(device: Device, for_image: bool) -> str:
    """Hash all that a binary depends on: the driver, the OS and the kind of process."""
    system: list[object] = [sys.maxsize]
    if sys.platform == "win32":  # `platform` would start a shell or ask WMI, for seconds
        system += sys.getwindowsversion()[:3], os.environ.get("PROCESSOR_ARCHITECTURE")
    else:
        is_any_kernel = for_image and sys.platform == "linux"
        system += platform.machine(), "" if is_any_kernel else platform.release()
        with contextlib.suppress(OSError):
            system += map(platform.freedesktop_os_release().get, ("ID", "VERSION_ID"))
    driver = [device.identity, device.variables, sorted(device.features)]
    return digest(encode([driver, system]))


def _check(key: str, data: bytes) -> bytes:
    """Return the header of an entry, which has its length and a checksum."""
    return b"%014d %08x\n" % (len(data), zlib.crc32(data, zlib.crc32(key.encode())))
