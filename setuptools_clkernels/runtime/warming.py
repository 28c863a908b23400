"""Has the user's own driver build what the package has no native code for, in `warm`."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import NamedTuple

import pyopencl as cl

from .cache import Cache, code_cache
from .children import Children, usable_cores
from .choose import Request, candidates, warmed_key
from .device import Device
from .driver import describe
from .errors import ClKernelsError, DamagedDataError
from .installed import installed_index
from .options import SOURCE_ONLY_FLAG
from .source import MIB
from .store import ProgramRecord

_SECONDS = 1800  # for one program
_LEAST_ROOM = 32 * MIB  # with less, a failure is blamed on the disk

_Job = tuple[ProgramRecord, Device]
_Failure = tuple[str, str]  # a program's name, and why


class Warmed(NamedTuple):
    """What `warm` did. A program counts once for each kind of device in the context."""

    built: int
    cached: int  # by an earlier run
    native: int  # the package has code for them
    failed: tuple[_Failure, ...]

    def __str__(self) -> str:
        return (
            f"{self.built} built, {self.cached} already cached, "
            f"{self.native} with native code, {len(self.failed)} failed"
        )


def warm_package(context: cl.Context, jobs: int | None, for_image: bool) -> Warmed:
    """Build the programs that lack native code on all cores, and keep them in the cache."""
    if jobs is not None and jobs < 1:
        raise ClKernelsError(f"jobs must be 1 or more, not {jobs}")
    if not (cache := code_cache()):
        raise ClKernelsError("PYOPENCL_NO_CACHE turns the cache off; unset it to warm")
    # Two cards of one model share their entries.
    devices = list({str(d.identity): d for d in map(describe, context.devices)}.values())
    if any(device.driver == "apple" for device in devices):
        raise ClKernelsError("Apple's driver gives no compiled code to keep")
    warming, records = _Warming(cache, for_image), list(installed_index().programs())
    try:
        lacking = [r for r in records if not all(warming.has_native(r, d) for d in devices)]
        needed = [(record, device) for record in lacking for device in devices]
        wanted = [job for job in needed if not warming.is_cached(*job)]
        failed = warming.build_all(wanted, jobs or usable_cores())
    except OSError as error:
        raise ClKernelsError(
            f"the cache {cache.folder}, or the temporary folder, cannot be written "
            f"({error}); make room, or set CLKERNELS_CACHE_DIR or TMPDIR to another folder"
        ) from None
    native = (len(records) - len(lacking)) * len(devices)
    built, cached = len(wanted) - len(failed), len(needed) - len(wanted)
    return Warmed(built, cached, native, tuple(failed))


class _Warming:
    def __init__(self, cache: Cache, for_image: bool) -> None:
        self.cache, self.key = cache, partial(warmed_key, for_image=for_image)
        self.index = installed_index()
        self.children = Children(str(__package__), "child", _SECONDS)
        self._takes: dict[tuple[Device, str], bool] = {}

    def has_native(self, record: ProgramRecord, device: Device) -> bool:
        """Tell whether the loader would give this device native code of the program."""
        request = Request(record, record.options, [device], ["native"])
        for candidate in candidates(self.index, request).fitting:
            # A driver may be too old for a target that fits its GPU, so each is tried once.
            if (asked := (device, candidate.target)) not in self._takes:
                self._takes[asked], artifact = False, candidate.artifacts[0]
                with contextlib.suppress(ClKernelsError):
                    self._takes[asked] = self.children.ask(
                        "try_binary",
                        device,
                        binary=self.index.code(artifact, record.slots).hex(),
                        flags=artifact.build_flags,
                        kernels=artifact.kernels,
                    )
            if self._takes[asked]:
                return True
        return False

    def is_cached(self, record: ProgramRecord, device: Device) -> bool:
        with contextlib.suppress(DamagedDataError):
            return bool(self.cache.get(self.key(record, device)))
        return False

    def build_all(self, wanted: Sequence[_Job], processes: int) -> list[_Failure]:
        """Build in parallel, and return the failures. On a terminal, it shows progress."""
        if not wanted:
            return []
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.cache.folder).close()  # fail now, not after a build
        pool = ThreadPoolExecutor(processes)
        try:
            futures = [pool.submit(self._build, *job) for job in wanted]
            _show(f"warming: 0 of {len(wanted)}")
            for count, future in enumerate(as_completed(futures), 1):
                future.result()
                _show(f"\rwarming: {count} of {len(wanted)}")
            failed = sorted(failure for future in futures if (failure := future.result()))
            if len(failed) == len(wanted):
                self._check_the_machine(wanted[0][1])
            return failed
        finally:
            self.children.stop()
            pool.shutdown(cancel_futures=True)
            _show("\n")

    def _build(self, record: ProgramRecord, device: Device) -> _Failure | None:
        name, options, shapes = record.names[0], record.options, record.launches
        if SOURCE_ONLY_FLAG in options.flags:
            return name, "OpenCL promises -cl-kernel-arg-info for source builds only"
        try:
            text = self.index.read(record.text).decode()
            ask = partial(self.children.ask, device=device)
            binary, kernels = ask(
                "make_binary", text=text, options=options, launches=shapes
            )
            ask("try_binary", binary=binary, flags=options.flags, kernels=kernels)
        except ClKernelsError as error:
            if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_ROOM:
                raise OSError("no space is left") from None
            return name, str(error)
        self.cache.put(self.key(record, device), bytes.fromhex(binary))
        return None

    def _check_the_machine(self, device: Device) -> None:
        """Raise ClKernelsError if no program at all can be built here."""
        try:
            self.children.ask("make_binary", device, text="kernel void k() {}", options=())
        except ClKernelsError as error:
            raise ClKernelsError(f"not even an empty kernel builds: {error}") from None


def _show(progress: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(progress, end="", file=sys.stderr, flush=True)
