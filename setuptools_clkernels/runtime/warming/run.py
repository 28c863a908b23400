"""Decides what to build, builds it on all cores, and keeps it in the loader's cache."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import NamedTuple

from .. import caches, shortcuts
from ..core.errors import ClKernelsError, DamagedDataError
from ..core.opencl.cache import are_enabled
from ..core.opencl.devices import Device
from ..core.store.entries import ProgramRecord
from ..core.store.index import Index
from ..core.store.selection import select
from .children import Children, NotBuiltError


class Warmed(NamedTuple):
    """What `warm` did. A program counts once for each kind of device in the context."""

    built: int
    cached: int  # by an earlier run
    native: int  # the package has code for them
    failed: tuple[tuple[str, str], ...]  # a program's name, and why

    def __str__(self) -> str:
        return (
            f"{self.built} built, {self.cached} already cached, "
            f"{self.native} with native code, {len(self.failed)} failed"
        )


def warm_index(
    index: Index, devices: Sequence[Device], jobs: int | None, for_image: bool
) -> Warmed:
    if jobs is not None and jobs < 1:
        raise ClKernelsError(f"jobs must be 1 or more, not {jobs}")
    if not are_enabled():
        raise ClKernelsError(
            "PYOPENCL_NO_CACHE turns the loader's cache off; unset it to warm"
        )
    warming = _Warming(index, for_image)
    # Two cards of one model share their entries.
    kinds = list({str(device.identity): device for device in devices}.values())
    records = list(index.programs())
    lacking = [r for r in records if not all(warming.has_native(r, d) for d in kinds)]
    pairs = [(record, device) for record in lacking for device in kinds]
    uncached = [pair for pair in pairs if not warming.is_cached(*pair)]
    # The longest first, so that no core starts on one when the others are done.
    uncached.sort(key=lambda pair: warming.length_of(pair[0]), reverse=True)
    wanted = [partial(warming.build, *pair) for pair in uncached]
    try:
        if wanted:
            warming.cache.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(
                dir=warming.cache.folder
            ).close()  # now, not after a build
        failed = _in_parallel(wanted, jobs or _cores(), warming.children)
    except OSError as error:
        raise ClKernelsError(
            f"the cache {warming.cache.folder}, or the temporary folder, cannot be written "
            f"({error}); make room, or set CLKERNELS_CACHE_DIR to another folder"
        ) from None
    finally:
        shortcuts.forget_all()
    native = (len(records) - len(lacking)) * len(kinds)
    return Warmed(
        len(wanted) - len(failed), len(pairs) - len(wanted), native, tuple(failed)
    )


class _Warming:
    def __init__(self, index: Index, for_image: bool) -> None:
        self.index, self.cache, self.children = index, caches.warmed(), Children()
        self._key = partial(caches.warmed_key, for_image=for_image)
        self._takes: dict[tuple[Device, str], bool] = {}

    def has_native(self, record: ProgramRecord, device: Device) -> bool:
        """A driver may be too old for a target that fits its GPU, so each is tried once."""
        for artifact in select(record.artifacts, device, ["native"]).fitting:
            if (asked := (device, artifact.target)) not in self._takes:
                self._takes[asked] = False
                with contextlib.suppress(NotBuiltError, DamagedDataError):
                    code = self.index.code(artifact, record.slots)
                    self._takes[asked] = self.children.load(
                        device, code, artifact.build_flags, artifact.kernels
                    )
            if self._takes[asked]:
                return True
        return False

    def is_cached(self, record: ProgramRecord, device: Device) -> bool:
        with contextlib.suppress(DamagedDataError):
            return self.cache.get(self._key(record, device)) is not None
        return False

    def length_of(self, record: ProgramRecord) -> int:
        with contextlib.suppress(DamagedDataError):  # `build` reports that
            return len(self.index.read(record.text))
        return 0

    def build(self, record: ProgramRecord, device: Device) -> tuple[str, str] | None:
        """The program's name and the reason, if it fails."""
        try:
            if "-cl-kernel-arg-info" in record.options.flags:
                raise NotBuiltError(
                    "OpenCL promises -cl-kernel-arg-info for source builds only"
                )
            text = self.index.read(record.text).decode()
            kernels, binary = self.children.build(device, record, text)
        except (NotBuiltError, DamagedDataError) as error:
            return record.names[0], str(error)
        entry = "".join(kernels[:1]).encode() + b"\n" + binary
        self.cache.put_or_raise(self._key(record, device), entry)
        return None


def _in_parallel(
    work: Sequence[Callable[[], tuple[str, str] | None]], jobs: int, children: Children
) -> list[tuple[str, str]]:
    """The failures. On a terminal, it shows how far it is."""
    is_shown = bool(work and sys.stderr and sys.stderr.isatty())
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = [pool.submit(own) for own in work]
        if is_shown:
            print(f"warming: 0 of {len(work)}", end="", file=sys.stderr, flush=True)
        for count, future in enumerate(as_completed(futures), 1):
            future.result()
            if is_shown:
                print(
                    f"\rwarming: {count} of {len(work)}",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )
    finally:
        children.stop()
        pool.shutdown(cancel_futures=True)
        if is_shown:
            print(file=sys.stderr)
    return sorted(failure for future in futures if (failure := future.result()))


def _cores() -> int:
    """Those that this process may use, which on a cluster are few of the machine's."""
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), 32)
    return min(os.cpu_count() or 1, 32)
