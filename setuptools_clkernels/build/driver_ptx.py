"""Compiles programs with this machine's NVIDIA driver, and saves the PTX as captures."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ..compilers.clang import macro_tables
from ..compilers.clang.front_end import FrontEnd
from ..compilers.clang.tool import Clang, short_log
from ..compilers.errors import MissingToolError, NoArtifact
from ..compilers.nvidia import dialect
from ..compilers.nvidia.dialect import DIALECT
from ..compilers.toolbox import Toolbox
from ..config import Project
from ..config.targets import Target
from ..errors import BuildError
from ..late_defines import calls, slots
from ..processes import was_killed
from ..project import captures
from ..project.captures import Capture, DamagedCaptureError
from ..project.programs import SourceProgram
from ..runtime.device import Device
from ..runtime.options import SOURCE_ONLY_FLAG, Options
from ..runtime.runner import ChildError
from ..worker import client
from .parallel import in_parallel, worker_count
from .planning import narrow

# Programs are compiled in batches, because starting the driver takes longer than compiling
# a typical program.
_LARGEST_BATCH = 16


@dataclass
class Summary:
    """What one run of `capture` did: counts of capture files, and messages for the user."""

    made: int = 0
    kept: int = 0
    dropped: int = 0
    refusals: list[str] = field(default_factory=list)  # new refusals, with the driver's log
    failures: list[str] = field(default_factory=list)  # the driver's crashes and time-outs


class _Request(NamedTuple):
    """A program that needs a capture."""

    for_driver: SourceProgram  # the form to compile, in which late defines may be open
    original: SourceProgram


def nvidia_gpu() -> Device | None:
    """Return this machine's first NVIDIA GPU, or None if it has none.

    Raises ChildError if a driver crashes or hangs.
    """
    for device in client.list_devices():
        if device.driver == "nvidia" and device.is_gpu:
            # Captures are for users who set none of the driver's environment variables.
            return device._replace(variables=())
    return None


def lacking(project: Project, programs: Sequence[SourceProgram], folder: Path) -> list[str]:
    """List the names of the programs that need a capture and have none in `folder`.

    Raises ConfigError if a capture file is damaged.
    """
    existing = captures.by_key(captures.files_in(folder))
    needed = _needed_captures(_requests(project, programs), existing)
    names = {
        str(request.original) for key, request in needed.items() if key not in existing
    }
    return sorted(names)


def capture(
    project: Project,
    programs: Sequence[SourceProgram],
    folder: Path,
    ptx: Mapping[str, str] = {},
) -> Summary:
    """Make the captures that are missing from `folder`, and delete those no longer needed.

    `ptx` holds PTX that this driver has just made, by program key. Those programs are not
    compiled again. Raises BuildError, and changes nothing, if there is no NVIDIA GPU.
    """
    device = nvidia_gpu()
    if not device:
        raise BuildError(
            "capturing needs an NVIDIA GPU and its OpenCL driver, and none was found; "
            "`clkernels doctor` lists the devices. Without one, a build uses clang."
        )
    update = _FolderUpdate(folder, device, ptx, project.settings.timeout)
    return update.run(_requests(project, programs))


class _FolderUpdate:
    """Brings one folder of captures up to date."""

    def __init__(
        self, folder: Path, device: Device, ready_ptx: Mapping[str, str], timeout: float
    ) -> None:
        self.folder = folder
        self.device = device
        self.ready_ptx = ready_ptx
        self.timeout = timeout
        self.summary = Summary()
        self.by_file = _read_undamaged_captures(folder)
        self.by_key = {result.key: result for result in self.by_file.values()}
        self.needed: dict[str, _Request] = {}

    def run(self, requests: Sequence[_Request]) -> Summary:
        """Make the missing captures for `requests`, and delete all other capture files."""
        old_keys = set(self.by_key)
        self._make_missing(requests)
        self._delete_unneeded()
        self.summary.kept = len(old_keys & self.needed.keys())
        self.summary.made = len(self.by_key.keys() - old_keys)
        return self.summary

    def _make_missing(self, requests: Sequence[_Request]) -> None:
        tried = set(self.by_key)
        # If the driver refuses a program with open late defines, a second round compiles that
        # program with their values.
        while True:
            self.needed = _needed_captures(requests, self.by_key)
            untried = [r.for_driver for key, r in self.needed.items() if key not in tried]
            if not untried:
                return
            tried.update(self.needed)
            in_parallel(self._capture_batch, _batches(untried), "capturing")

    def _capture_batch(self, batch: Sequence[SourceProgram]) -> None:
        try:
            results = _compile(self.device, batch, self.ready_ptx, self.timeout)
        except ChildError as error:
            self._handle_failure(batch, error)
            return
        for program, result in zip(batch, results, strict=True):
            self._save(program, result)

    def _handle_failure(self, batch: Sequence[SourceProgram], error: ChildError) -> None:
        """Report a crash or time-out, or retry each program alone to find the one at fault."""
        should_retry = len(batch) > 1 and not was_killed(error.status)
        for program in batch:
            if should_retry:
                self._capture_batch([program])
            else:
                original = self.needed[program.key].original
                self.summary.failures.append(f"{original}: {error}")

    def _save(self, program: SourceProgram, result: Capture) -> None:
        file = self.folder / captures.file_name(program)
        captures.write(file, result)
        self.by_file[file] = result
        self.by_key[result.key] = result
        # A program with open late defines gets a second try, so its refusal is not reported.
        if result.refusal is not None and not program.late_types:
            self.summary.refusals.append(f"{program}:\n{program.locate(result.refusal)}")

    def _delete_unneeded(self) -> None:
        for file in captures.files_in(self.folder):
            is_damaged = file not in self.by_file
            if is_damaged or self.by_file[file].key not in self.needed:
                file.unlink()
                self.summary.dropped += 1


def _read_undamaged_captures(folder: Path) -> dict[Path, Capture]:
    by_file = {}
    for file in captures.files_in(folder):
        # A damaged capture will be made again or deleted.
        with contextlib.suppress(DamagedCaptureError):
            by_file[file] = captures.read(file)
    return by_file


def _requests(project: Project, programs: Sequence[SourceProgram]) -> list[_Request]:
    """Return a request for each program that is to be compiled for the target `nvidia`."""
    wanted = [program for program in programs if _needs_capture(program)]
    with Toolbox(project) as toolbox:
        try:
            return in_parallel(partial(_request_for, toolbox), wanted, "reading")
        except MissingToolError as error:
            raise BuildError(f"late defines are checked by clang, and {error}") from None


def _needs_capture(program: SourceProgram) -> bool:
    is_for_nvidia = bool(narrow(Target("nvidia"), program))
    return is_for_nvidia and SOURCE_ONLY_FLAG not in program.options.flags


def _request_for(toolbox: Toolbox, program: SourceProgram) -> _Request:
    """Make the request for one program, with as many late defines open as clang allows."""
    if not program.late:
        return _Request(program, program)

    @cache
    def failure(names: slots.Names) -> NoArtifact | None:
        template = program.template(names)
        with toolbox.scratch() as folder:
            try:
                FrontEnd(Clang(toolbox), template, DIALECT, folder).check_late_defines()
            except NoArtifact as error:
                return error
        return None

    names = slots.open_names(program.late, failure).open
    return _Request(program.template(names), program)


def _needed_captures(
    requests: Sequence[_Request], existing: Mapping[str, Capture]
) -> dict[str, _Request]:
    """Return the requests whose captures the folder should hold, by program key.

    If the driver has refused a program with open late defines, the original program needs a
    capture as well.
    """
    needed = {}
    for request in requests:
        key = request.for_driver.key
        needed[key] = request
        if key in existing and existing[key].refusal is not None:
            needed[request.original.key] = _Request(request.original, request.original)
    return needed


def _batches(programs: Sequence[SourceProgram]) -> list[Sequence[SourceProgram]]:
    """Divide the programs into batches, each of which is compiled in one process.

    All programs in a batch have the same flags, because the driver keeps applying -Werror to
    all later builds in the process.
    """
    by_flags = defaultdict(list)
    for program in programs:
        by_flags[program.options.flags].append(program)
    size = min(math.ceil(len(programs) / worker_count()), _LARGEST_BATCH)
    batches: list[Sequence[SourceProgram]] = []
    for group in by_flags.values():
        count = math.ceil(len(group) / size)
        batches += [group[start::count] for start in range(count)]
    return batches


def _compile(
    device: Device,
    batch: Sequence[SourceProgram],
    ready_ptx: Mapping[str, str],
    timeout: float,
) -> list[Capture]:
    """Compile a batch of programs in one child process, and return a capture for each.

    Raises ChildError if the driver crashes or hangs.
    """
    macro_names = [dialect.macros_in_reach(program) for program in batch]
    to_compile = [program for program in batch if program.key not in ready_ptx]
    sources = [("", _probe_text(macro_names), _probe_options(batch[0].options))]
    for program in to_compile:
        declarations = calls.for_nvidias_driver(program.late_types)
        sources.append((declarations, program.text, program.options))
    probe_build, *builds = client.compile_to_ptx(device, sources, timeout)
    _, probe_log = probe_build
    macros = macro_tables.read_probe(probe_log)
    results = []
    for program, names in zip(batch, macro_names, strict=True):
        if program.key in ready_ptx:
            ptx = ready_ptx[program.key]
            log = ""
        else:
            ptx, log = builds[to_compile.index(program)]
        if ptx and not macros:
            raise ChildError(f"did not tell its macros: {short_log(probe_log)}")
        features = dialect.features_in_reach(program)
        result = Capture(
            key=program.key,
            driver=device.driver_version,
            gpu=device.name,
            architecture=f"sm_{device.compute_capability.replace('.', '')}",
            opencl_version=device.opencl_version,
            features={name: name in device.features for name in features},
            macros={name: macros.get(name) for name in names},
            refusal=None if ptx else short_log(log),
            code=captures.packed(ptx) if ptx else [],
        )
        results.append(result)
    return results


def _probe_text(names_by_program: Iterable[Sequence[str]]) -> str:
    """Return a program whose build log shows the values of these predefined macros."""
    names = {"__OPENCL_VERSION__"}.union(*names_by_program)
    # The program ends in an error, because only a failed build is sure to have a log.
    return macro_tables.probe_text(sorted(names)) + "#error\n"


def _probe_options(options: Options) -> Options:
    """Return the build options for the macro probe: only the version of OpenCL C."""
    return Options.of(flags=[flag for flag in options.flags if flag.startswith("-cl-std=")])
