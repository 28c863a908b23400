"""Provides a pinned tool in the per-user cache, and fetches it the first time."""

from __future__ import annotations

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from ..messages import say
from ..runtime.cache import cache_root
from ..runtime.digests import digest, encode
from .pins import Tool


class UnavailableError(Exception):
    """A pinned tool is not in the cache, and cannot be put there."""


def folder_of(tool: Tool) -> Path:
    """Return the folder with the tool's files. Raises UnavailableError."""
    folder = cache_root() / "tools-1" / f"{tool.name}-{digest(encode(tool))[:12]}"
    # The folder appears by one rename, so it is either whole or absent.
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _lock_for(folder):
            if not folder.exists():  # another build may have fetched it meanwhile
                _install(tool, folder)
    except OSError as error:
        raise UnavailableError(f"it cannot be unpacked into the cache ({error})") from None
    return folder


def _lock_for(folder: Path) -> AbstractContextManager[object]:
    lock = FileLock(f"{folder}.lock")
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        say(f"waiting for another build, which is fetching {folder.name}")
        return lock.acquire()


def _install(tool: Tool, folder: Path) -> None:
    try:
        from .downloads import DownloadError, download, megabytes
        from .unpacking import unpack
    except ModuleNotFoundError as error:
        raise UnavailableError(
            f"fetching it needs {error.name}; require `setuptools-clkernels[all]`"
        ) from None

    size = sum(package.size for package in tool.packages)
    say(f"fetching {tool.name} ({megabytes(size)}) into {folder.parent}, once")
    # After an interruption, the next build keeps the packages that arrived whole.
    downloads = Path(f"{folder}.downloads")
    try:
        files = [download(package, downloads) for package in tool.packages]
    except DownloadError as error:
        raise UnavailableError(str(error)) from None

    unfinished = Path(f"{folder}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    for file in files:
        unpack(file, tool.files, unfinished)
    unfinished.rename(folder)
    shutil.rmtree(downloads)
