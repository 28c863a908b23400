"""Downloads one Debian package, and checks its hash."""

from __future__ import annotations

import logging
import shutil
import time
from pathlib import Path

import pooch

from ..messages import say
from .mirrors import MIRROR_VARIABLE, Place, places_for
from .pins import Package

_TIMEOUTS = (10, 60)  # in seconds: to connect, and between two pieces of the answer
_SECONDS_BETWEEN_LINES = 5


class DownloadError(Exception):
    """No place has a package with the pinned hash."""


def download(package: Package, folder: Path) -> Path:
    """Return the package's file in `folder`. It is fetched unless a whole one is there."""
    pooch.get_logger().setLevel(logging.WARNING)  # its lines would show a URL's login
    problems = []
    for place in places_for(package):
        for attempt in range(place.attempts):
            time.sleep(attempt)
            try:
                return _download_from(place, package, folder)
            except (OSError, ValueError) as error:
                problem = f"{place}: {_describe(error)}"
        problems.append(problem)
    raise DownloadError(
        f"{package.file_name} could not be fetched ({'; '.join(problems)}). "
        f"Set {MIRROR_VARIABLE} to a Debian mirror or a folder that has it"
    )


def _download_from(place: Place, package: Package, folder: Path) -> Path:
    """Raise OSError if the place lacks the file, and ValueError if it has another one."""

    def fetch(location: str, file: str, _pooch: object) -> None:
        say(f"  {package.file_name} ({megabytes(package.size)}) from {place}")
        if isinstance(place.location, Path):
            shutil.copyfile(location, file)
        else:
            progress = _Progress(package.size)
            pooch.HTTPDownloader(progress, 1 << 16, timeout=_TIMEOUTS)(location, file, None)

    # pooch writes to a temporary file, and renames it only if the hash is right.
    known_hash = f"sha256:{package.sha256}"
    location = str(place.location)
    return Path(
        pooch.retrieve(location, known_hash, package.file_name, folder, None, fetch)
    )


def _describe(error: Exception) -> str:
    """Say in a few words what went wrong. The errors of requests repeat the whole URL."""
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP status {response.status_code}"
    if isinstance(error, OSError):
        return error.strerror or type(error).__name__
    return "its file has another hash than the pinned one"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"


class _Progress:
    """A progress bar for pooch that prints whole lines, since it mostly goes into logs."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._received = 0
        self._last_line = time.monotonic()

    def update(self, count: int) -> None:
        self._received += count
        if self._received > 2 * self._size + (1 << 20):  # pooch's counts are rounded up
            raise ValueError("the file is much larger than the pinned one")
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say(f"    {megabytes(self._received)} of {megabytes(self._size)}")

    def reset(self) -> None:
        self._received = 0

    def close(self) -> None:
        pass
