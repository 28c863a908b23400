"""Remembers what a request led to, so that the next start need not choose.

On most drivers, pyopencl's second start is one read of a cached binary. Reading
the index, choosing and unpacking take longer than that, and so do their imports.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import shutil
import sys
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .core import limits
from .core.errors import DamagedDataError
from .core.opencl import driver, switches
from .core.opencl.cache import Cache, are_enabled, this_system
from .core.opencl.devices import describe
from .installed import index_on_disk, installed_index
from .meeting import shared
from .origins import Origin

if TYPE_CHECKING:
    import pyopencl as cl

_BYTES = 256 * limits.MIB


class Shortcut:
    """`request` and `text` decide the choice, with the package, devices and headers."""

    def __init__(
        self,
        context: cl.Context,
        devices: Sequence[cl.Device],
        request: object,
        text: str | bytes = b"",
    ) -> None:
        self.context, self.devices = context, devices
        self._question = b""  # empty where no shortcut is taken
        self._headers: dict[str, object] = {}
        surroundings = _surroundings(tuple(context.devices))
        is_plain = are_enabled() and not shared.watchers
        if (
            surroundings
            and is_plain
            and not switches.set_switch(describe(devices[0]).driver)
        ):
            asked = ascii([os.environ.get("CLKERNELS_FORMATS"), request]).encode()
            text = text.encode(errors="surrogatepass") if isinstance(text, str) else text
            self._question = surroundings + asked + text
        self._key = f"{zlib.crc32(self._question):x}-{len(self._question):x}"

    def take(self) -> tuple[cl.Program | None, Origin] | None:
        """The program, which is None for a miss, and its origin.

        None if anything has changed, or is amiss. The long way then says what.
        """
        with contextlib.suppress(DamagedDataError, driver.RefusedError, OSError):
            if self._question and (entry := _cache().get(self._key)):
                question, files, headers, system, found, code = marshal.loads(entry)
                if (
                    question == self._question
                    and files == _stamps(files)
                    and all(_header_state(path) == headers[path] for path in headers)
                    and (not system or system == this_system())
                ):
                    # This very driver has built it before, so its kernels need no check.
                    built = code and driver.load_binaries(self.context, self.devices, *code)
                    return built, Origin(*found)
        return None

    def note_header(self, path: str) -> None:
        """Call this before looking for a header at `path`, whether or not it is there."""
        if self._question and path not in self._headers:
            self._headers[path] = _header_state(path)

    def keep(
        self,
        found: Origin,
        code: tuple[Sequence[bytes], Sequence[str]] | None,
        files: Sequence[str] = (),
        *,
        is_warmed: bool = False,
    ) -> None:
        """`code` is binaries and their flags, or None for a miss. It came from `files`."""
        if self._question and not installed_index().project:  # a checkout's files change
            system = this_system() if is_warmed else None
            conditions = self._question, _stamps(files), self._headers, system
            entry: Any = *conditions, tuple(found), code
            _cache().put(self._key, marshal.dumps(entry))

    def keep_source_build(self, found: Origin, program: cl.Program) -> None:
        """For a text that includes no file. pyopencl's own cache is slower to read."""
        import pyopencl as cl

        if not self._question or describe(self.devices[0]).caches_itself:
            return
        if binaries := driver.binaries_of(program, self.devices):
            options = program.get_build_info(self.devices[0], cl.program_build_info.OPTIONS)
            self.keep(found, (binaries, [options]))

    def forgo(self) -> None:
        """Keep nothing: what has just failed may work at the next start."""
        self._question = b""


def forget_all() -> None:
    """For when there is better code than at the last start."""
    shutil.rmtree(_cache().folder, ignore_errors=True)


def _stamps(files: Any) -> dict[str, tuple[int, int]]:
    statuses = zip(files, map(os.stat, files), strict=True)
    return {file: (status.st_size, status.st_mtime_ns) for file, status in statuses}


def _header_state(path: str) -> tuple[str, int, bytes] | None:
    """Links count too: they decide what lies beside a header, and what `#pragma once` does."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on long names)
        return None
    file = Path(path)
    with file.open("rb") as opened:
        status = os.fstat(opened.fileno())
        content = opened.read(min(status.st_size, limits.SOURCE_BYTES) + 1)
    return str(file.parent.resolve()), status.st_ino, content


@lru_cache(maxsize=16)
def _surroundings(devices: tuple[cl.Device, ...]) -> bytes:
    """Empty where the index cannot be read as a file."""
    import pyopencl as cl

    try:
        index = (file := index_on_disk()) and file.read_bytes()
    except OSError:
        return b""
    facts = [(*describe(device).to_json().values(),) for device in devices]
    return (
        ascii([sys.version, cl.VERSION, __file__, zlib.crc32(index), facts]).encode()
        if index
        else b""
    )


@cache
def _cache() -> Cache:
    return Cache("shortcuts-1", _BYTES)
