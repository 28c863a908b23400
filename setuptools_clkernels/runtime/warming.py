"""Implements `warm`: the user's own driver compiles what the package has no native code for."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import pyopencl as cl

from .cache import Cache, code_cache
from .device import Device
from .driver import describe
from .errors import ClKernelsError, DamagedDataError
from .find import Binaries, Text, find, warmed_key
from .installed import installed_index
from .options import SOURCE_ONLY_FLAG
from .pool import in_threads, usable_cores
from .runner import Runner
from .source import MIB
from .store import StoredProgram

_SECONDS = 1800  # for one program
_SECONDS_BETWEEN_UPDATES = 0.2
_LEAST_ROOM = 32 * MIB  # with less, a failure is blamed on the disk

_Job = tuple[StoredProgram, Device]
_Failure = tuple[str, str]  # a program's name, and why it failed


class Warmed(NamedTuple):
    """What `warm` did. A program counts once for each kind of device in the context."""

    built: int
    cached: int  # by an earlier run
    native: int  # not built, since the package has native code for them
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
    # Two cards of one model share their cache entries.
    by_identity = {
        str(device.identity): device for device in map(describe, context.devices)
    }
    devices = list(by_identity.values())
    if any(device.driver == "apple" for device in devices):
        raise ClKernelsError("Apple's driver gives no compiled code to keep")
    warming = _Warming(cache, for_image)
    programs = list(installed_index().programs())
    try:
        needed = [
            (program, device)
            for program in programs
            if not all(warming.has_native_code(program, device) for device in devices)
            for device in devices
        ]
        missing = [job for job in needed if not warming.is_cached(*job)]
        failed = warming.build_all(missing, jobs or usable_cores())
    except OSError as error:
        raise ClKernelsError(
            f"the cache {cache.folder}, or the temporary folder, cannot be written "
            f"({error}); make room, or set CLKERNELS_CACHE_DIR or TMPDIR to another folder"
        ) from None
    finally:
        warming.runner.stop()
    return Warmed(
        built=len(missing) - len(failed),
        cached=len(needed) - len(missing),
        native=len(programs) * len(devices) - len(needed),
        failed=tuple(failed),
    )


class _Warming:
    def __init__(self, cache: Cache, for_image: bool) -> None:
        self.cache = cache
        self.key = partial(warmed_key, for_image=for_image)
        self.index = installed_index()
        self.runner = Runner(str(__package__), "tasks")
        # By device and target.
        self._is_accepted: dict[tuple[Device, str | None], bool] = {}

    def has_native_code(self, program: StoredProgram, device: Device) -> bool:
        """Tell whether the loader would give this device native code of the program."""
        text = Text.by_key(program.text_key)
        found = find(self.index, text, program.options, [device], formats=["native"])
        return any(
            isinstance(candidate, Binaries) and self._accepts(device, candidate)
            for candidate in found.candidates
        )

    def _accepts(self, device: Device, candidate: Binaries) -> bool:
        """Tell whether the driver loads code of this target. It may be too old for that.

        Each target is tried only once.
        """
        question = device, candidate.origin.target
        if question not in self._is_accepted:
            (artifact,) = candidate.artifacts
            self._is_accepted[question] = False
            with contextlib.suppress(ClKernelsError):
                code = self.index.code(artifact, candidate.slots)
                self._is_accepted[question] = self._try_binary(
                    device, code.hex(), artifact.build_flags, artifact.kernels
                )
        return self._is_accepted[question]

    def is_cached(self, program: StoredProgram, device: Device) -> bool:
        with contextlib.suppress(DamagedDataError):
            return bool(self.cache.get(self.key(program, device)))
        return False

    def build_all(self, jobs: Sequence[_Job], processes: int) -> list[_Failure]:
        """Build in parallel, and return the failures. On a terminal, it shows progress."""
        if not jobs:
            return []
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.cache.folder).close()  # fail now, not after a build

        def show_progress(done: int) -> None:
            _show(f"\rwarming: {done} of {len(jobs)}")

        try:
            outcomes = in_threads(
                lambda job: self._build(*job),
                jobs,
                threads=processes,
                show_progress=show_progress,
                interval=_SECONDS_BETWEEN_UPDATES,
                stop=self.runner.stop,
            )
            show_progress(len(jobs))
        finally:
            _show("\n")
        failed = [failure for failure in outcomes if failure]
        if len(failed) == len(jobs):
            _, device = jobs[0]
            self._check_that_anything_builds(device)
        return sorted(failed)

    def _build(self, program: StoredProgram, device: Device) -> _Failure | None:
        name = program.names[0]
        flags = program.options.flags
        if SOURCE_ONLY_FLAG in flags:
            return name, "OpenCL promises -cl-kernel-arg-info for source builds only"
        try:
            binary, kernels = self.runner.ask(
                "make_binary",
                device,
                seconds=_SECONDS,
                group=flags,  # NVIDIA's driver applies -Werror to all later builds too
                text=self.index.read_text(program.text),
                options=program.options,
                launches=self.index.launches(program),
            )
            self._try_binary(device, binary, flags, kernels)
        except ClKernelsError as error:
            if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_ROOM:
                raise OSError("no space is left") from None
            return name, str(error)
        self.cache.put(self.key(program, device), bytes.fromhex(binary))
        return None

    def _try_binary(
        self, device: Device, binary: str, flags: Sequence[str], kernels: Sequence[str]
    ) -> Any:
        """Run that task. Its workers build no source, which could hide a binary's fault."""
        return self.runner.ask(
            "try_binary",
            device,
            seconds=_SECONDS,
            group=tuple(flags),
            binary=binary,
            flags=flags,
            kernels=kernels,
        )

    def _check_that_anything_builds(self, device: Device) -> None:
        """Raise ClKernelsError if the driver cannot even build an empty kernel."""
        try:
            self.runner.ask(
                "make_binary",
                device,
                seconds=_SECONDS,
                text="kernel void k() {}",
                options=(),
            )
        except ClKernelsError as error:
            raise ClKernelsError(f"not even an empty kernel builds: {error}") from None


def _show(progress: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(progress, end="", file=sys.stderr, flush=True)
