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
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from .core import limits
from .core.errors import DamagedDataError
from .core.opencl import driver, switches
from .core.opencl.cache import Cache, are_enabled
from .core.opencl.devices import describe
from .installed import index_on_disk, installed_index
from .meeting import shared
from .origins import Origin

if TYPE_CHECKING:
    import pyopencl as cl

    from .core.source.searches import HeaderSearches

_BYTES = 256 * limits.MIB


class Shortcut:
    """`request` is all that decides the choice, besides the package and the devices."""

    def __init__(
        self, context: cl.Context, devices: Sequence[cl.Device], *request: object
    ) -> None:
        self.context, self.devices = context, devices
        self._question = b""  # empty where no shortcut is taken
        surroundings = _surroundings(tuple(context.devices))
        is_plain = are_enabled() and not shared.watchers
        if (
            surroundings
            and is_plain
            and not switches.set_switch(describe(devices[0]).driver)
        ):
            formats = os.environ.get("CLKERNELS_FORMATS")
            self._question = surroundings + ascii([formats, *request]).encode()
        self._key = f"{zlib.crc32(self._question):x}-{len(self._question):x}"

    def take(
        self, has_the_headers: Callable[[HeaderSearches], bool] = lambda _: True
    ) -> tuple[cl.Program | None, Origin] | None:
        """The program, which is None for a miss, and its origin.

        None if anything has changed, or is amiss. The long way then says what.
        """
        with contextlib.suppress(DamagedDataError, driver.RefusedError, OSError):
            if self._question and (entry := _cache().get(self._key)):
                question, files, searches, found, code = marshal.loads(entry)
                is_same = question == self._question and files == _stamps(files)
                if not (is_same and has_the_headers(searches)):
                    return None
                # This very driver has built it before, so its kernels need no check.
                program = code and driver.load_binaries(self.context, self.devices, *code)
                return program, Origin(*found)
        return None

    def keep(
        self,
        files: Sequence[str],
        searches: HeaderSearches,
        found: Origin,
        flags: Sequence[str],
        binaries: Sequence[bytes],
    ) -> None:
        """`files` are those of the package that the binaries came from."""
        self._put(files, searches, found, (binaries, flags))

    def keep_miss(self, found: Origin) -> None:
        """For a program of the package that has no code for these devices."""
        self._put((), (), found, None)

    def keep_source_build(self, found: Origin, program: cl.Program) -> None:
        """For a text that includes no file. pyopencl's own cache is slower to read."""
        import pyopencl as cl

        if self._question and (binaries := driver.binaries_of(program, self.devices)):
            options = program.get_build_info(self.devices[0], cl.program_build_info.OPTIONS)
            self.keep((), (), found, [options], binaries)

    def forgo(self) -> None:
        """Keep nothing: what has just failed may work at the next start."""
        self._question = b""

    def _put(
        self, files: Sequence[str], searches: HeaderSearches, found: Origin, code: Any
    ) -> None:
        if self._question and not installed_index().project:  # a checkout's files change
            entry: Any = self._question, _stamps(files), searches, tuple(found), code
            _cache().put(self._key, marshal.dumps(entry))


def forget_all() -> None:
    """For when there is better code than at the last start."""
    shutil.rmtree(_cache().folder, ignore_errors=True)


def _stamps(files: Any) -> dict[str, tuple[int, int]]:
    statuses = zip(files, map(os.stat, files), strict=True)
    return {file: (status.st_size, status.st_mtime_ns) for file, status in statuses}


@lru_cache(maxsize=16)
def _surroundings(devices: tuple[cl.Device, ...]) -> bytes:
    """Empty for drivers that take far longer to load a program than we do to choose it."""
    import pyopencl as cl

    described = list(map(describe, devices))
    if any(device.driver in ("nvidia", "pocl") for device in described):
        return b""
    try:
        index = (file := index_on_disk()) and file.read_bytes()
    except OSError:
        return b""
    facts = [(*device.to_json().values(),) for device in described]
    return (
        ascii([sys.version, cl.VERSION, __file__, zlib.crc32(index), facts]).encode()
        if index
        else b""
    )


@cache
def _cache() -> Cache:
    return Cache("shortcuts-1", _BYTES)
