"""Has this machine's NVIDIA driver compile a project's programs, and keeps the PTX as captures."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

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
from ..runtime.options import SOURCE_ONLY_FLAG
from ..runtime.runner import ChildError
from ..worker import client
from .parallel import in_parallel, worker_count
from .planning import narrow

# Starting the driver takes longer than most programs do.
_MOST_IN_A_PROCESS = 16


@dataclass
class Summary:
    made: int = 0
    kept: int = 0
    dropped: int = 0
    refusals: list[str] = field(default_factory=list)  # of this run, each with its log
    failures: list[str] = field(default_factory=list)  # crashes and time-outs


def nvidia_gpu() -> Device | None:
    """Find an NVIDIA GPU here. Raises ChildError if a driver crashes or hangs."""
    devices = client.list_devices()
    gpus = (device for device in devices if device.driver == "nvidia" and device.is_gpu)
    # A capture serves users who set no variable of the driver, so it is made with none.
    return next((gpu._replace(variables=()) for gpu in gpus), None)


def lacking(project: Project, programs: Sequence[SourceProgram], folder: Path) -> list[str]:
    """List the programs that `capture` would compile. Raises ConfigError for a damaged file."""
    by_key = captures.by_key(captures.files_in(folder))
    needed = _needed(_with_templates(project, programs), by_key)
    return sorted(
        {str(program) for key, (_, program) in needed.items() if key not in by_key}
    )


def capture(
    project: Project,
    programs: Sequence[SourceProgram],
    folder: Path,
    ptx: Mapping[str, str] = {},
) -> Summary:
    """Bring `folder` up to date. Raises BuildError, with nothing changed, if there is no GPU.

    `ptx` has, by program key, what this driver has just made of some of the programs.
    """
    if not (device := nvidia_gpu()):
        raise BuildError(
            "capturing needs an NVIDIA GPU and its OpenCL driver, and none was found; "
            "`clkernels doctor` lists the devices. Without one, a build uses clang."
        )
    files: dict[Path, Capture] = {}
    for file in captures.files_in(folder):
        with contextlib.suppress(DamagedCaptureError):  # it is made again, or dropped
            files[file] = captures.read(file)
    by_key = {result.key: result for result in files.values()}
    pairs, summary, tried = _with_templates(project, programs), Summary(), set(by_key)

    def take(batch: Sequence[SourceProgram]) -> None:
        try:
            made = list(_compile(device, batch, ptx, project.settings.timeout))
        except ChildError as error:
            for program in batch:
                if len(batch) > 1 and not was_killed(error.status):
                    take([program])  # alone, to find the one at fault
                else:
                    summary.failures.append(f"{needed[program.key][1]}: {error}")
            return
        for program, result in zip(batch, made, strict=True):
            captures.write(file := folder / captures.file_name(program), result)
            files[file] = by_key[result.key] = result
            if result.refusal is not None and not program.late_types:
                summary.refusals.append(f"{program}:\n{program.locate(result.refusal)}")

    known = set(by_key)
    # A second round is for the programs whose templates the driver refused.
    while (needed := _needed(pairs, by_key)).keys() - tried:
        new = [given for key, (given, _) in needed.items() if key not in tried]
        tried |= needed.keys()
        in_parallel(take, _batches(new), "capturing")
    for file in captures.files_in(folder):
        if file not in files or files[file].key not in needed:
            file.unlink()
            summary.dropped += 1
    summary.kept, summary.made = len(known & needed.keys()), len(by_key.keys() - known)
    return summary


_Pair = tuple[SourceProgram, SourceProgram]  # what the driver gets, and for which program


def _with_templates(project: Project, programs: Sequence[SourceProgram]) -> list[_Pair]:
    """Pair each program for nvidia with the form in which its late defines are open."""
    with Toolbox(project) as toolbox:

        def given_for(program: SourceProgram) -> _Pair:
            @cache
            def failure(names: slots.Names) -> NoArtifact | None:
                with toolbox.scratch() as scratch:
                    template = program.template(names)
                    try:
                        FrontEnd(
                            Clang(toolbox), template, DIALECT, scratch
                        ).check_late_defines()
                    except NoArtifact as error:
                        return error
                return None

            names = slots.open_names(program.late, failure)[0] if program.late else ()
            return program.template(names), program

        try:
            return in_parallel(given_for, list(filter(_is_taken, programs)), "reading")
        except MissingToolError as error:
            raise BuildError(f"late defines are checked by clang, and {error}") from None


def _is_taken(program: SourceProgram) -> bool:
    is_for_nvidia = bool(narrow(Target("nvidia"), program))
    return is_for_nvidia and SOURCE_ONLY_FLAG not in program.options.flags


def _needed(pairs: Sequence[_Pair], by_key: dict[str, Capture]) -> dict[str, _Pair]:
    needed = {}
    for given, program in pairs:
        needed[given.key] = given, program
        if given.key in by_key and by_key[given.key].refusal is not None:
            needed[program.key] = program, program
    return needed


def _batches(programs: Sequence[SourceProgram]) -> list[Sequence[SourceProgram]]:
    """Share the programs out among processes.

    Each has one set of flags, since the driver keeps -Werror for all later builds.
    """
    by_flags = defaultdict(list)
    for program in programs:
        by_flags[program.options.flags].append(program)
    size = min(-(-len(programs) // worker_count()), _MOST_IN_A_PROCESS)
    counted = ((group, -(-len(group) // size)) for group in by_flags.values())
    return [group[start::count] for group, count in counted for start in range(count)]


def _compile(
    device: Device, batch: Sequence[SourceProgram], ready: Mapping[str, str], seconds: float
) -> Iterator[Capture]:
    names = [dialect.macros_in_reach(program) for program in batch]
    # Only a build that fails surely has a log.
    probe = (
        macro_tables.probe_text(sorted({"__OPENCL_VERSION__"}.union(*names))) + "#error\n"
    )
    options = batch[0].options
    standard = [flag for flag in options.flags if flag.startswith("-cl-std=")]
    sources = [("", probe, options.of(flags=standard))]
    new = [program for program in batch if program.key not in ready]
    sources += [(calls.for_nvidias_driver(p.late_types), p.text, p.options) for p in new]
    (_, probe_log), *builds = client.compile_to_ptx(device, sources, seconds)
    macros = macro_tables.read_probe(probe_log)
    for program, its_names in zip(batch, names, strict=True):
        ptx, log = (
            builds[new.index(program)] if program in new else (ready[program.key], "")
        )
        if ptx and not macros:
            raise ChildError(f"did not tell its macros: {short_log(probe_log)}")
        yield Capture(
            key=program.key,
            driver=device.driver_version,
            gpu=device.name,
            architecture=f"sm_{device.compute_capability.replace('.', '')}",
            opencl_version=device.opencl_version,
            features={n: n in device.features for n in dialect.features_in_reach(program)},
            macros={name: macros.get(name) for name in its_names},
            refusal=None if ptx else short_log(log),
            code=captures.packed(ptx) if ptx else [],
        )
