"""Compiles for `pack` and `add`, whose targets follow the devices that were recorded."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..compilers import COMPILERS
from ..compilers.clang.macro_tables import known_names
from ..compilers.errors import MissingToolError
from ..compilers.toolbox import Toolbox
from ..config import Project
from ..config.targets import ALL, Target
from ..errors import BuildError
from ..late_defines.slots import changing_macros
from ..messages import warn
from ..project import captures
from ..project.inputs import Inputs, read_inputs
from ..project.programs import ANY_TARGET, SourceProgram
from ..worker import client
from . import driver_ptx
from .pipeline import Build, BuildOptions, build


class JobFacts(NamedTuple):
    """Facts from a run of the command that its recordings do not store."""

    drivers: Collection[str] = ()  # the drivers that the command used
    # Those drivers' variables, which the job may have set.
    variables: Mapping[str, str] = {}
    ptx: Mapping[str, str] = {}  # by program key: the PTX that NVIDIA's driver made
    skipped: Sequence[str] = ()  # each program that could not be recorded, and why
    # By program key: how long the job's driver took to compile it.
    seconds: Mapping[str, float] = {}
    # The version of each package that the command imported, if the index is to list them.
    packages: Mapping[str, str] | None = None


def compile_recordings(
    project: Project, folders: Sequence[Path], job: JobFacts, options: BuildOptions
) -> Build:
    """Compile the recordings in `folders`, together with the project's own programs.

    If the project names no targets, a recorded program is compiled for its profiles. With
    no profile, it is compiled for the job's drivers, or for all drivers of this machine if
    there was no job. Any other program is compiled for all vendors.

    Raises ConfigError for a bad recording, and BuildError if there is no program.
    """
    recordings = project.settings.recordings
    recordings += tuple(str(folder.resolve()) for folder in folders)
    settings = replace(project.settings, recordings=recordings)
    inputs = read_inputs(replace(project, settings=settings))
    if not inputs.programs:
        raise BuildError(f"no program is recorded in {', '.join(recordings)}")
    inputs = _with_times(inputs, job.seconds)
    if settings.targets is None:
        inputs = _with_default_targets(inputs, job.drivers)

    vendors = {target.vendor for target in inputs.project.targets}
    if settings.late_defines and not _any_supports_late_defines(vendors):
        warn(
            f"--late-defines has no effect on code for {', '.join(sorted(vendors))}, which "
            "works only for the recorded values; run the command with each value you need"
        )
    with tempfile.TemporaryDirectory(prefix="clkernels-") as scratch:
        if "nvidia" in vendors and driver_ptx.nvidia_gpu():
            inputs = _with_captures(inputs, Path(scratch), job.ptx)
        options = replace(options, is_repeatable=False)
        return build(inputs, options, made_from=job.packages)


def _with_times(inputs: Inputs, seconds: Mapping[str, float]) -> Inputs:
    programs = [
        replace(program, recorded_seconds=seconds.get(program.key))
        for program in inputs.programs
    ]
    return replace(inputs, programs=programs)


def _with_default_targets(inputs: Inputs, drivers: Collection[str]) -> Inputs:
    """Set the targets to those of the devices that the programs were recorded for."""
    has_local_programs = any(map(_was_recorded_locally, inputs.programs))
    if has_local_programs and not drivers:
        drivers = _installed_drivers()
    local_targets = _targets_of_drivers(drivers)

    programs = []
    families = set()
    for program in inputs.programs:
        if program.fits is None and not _was_recorded_locally(program):
            programs.append(program)  # it is declared or generated
            families.add(ALL)
        else:
            fits = _targets_for(program, local_targets)
            programs.append(replace(program, fits=fits))
            families |= {Target(fit).vendor for fit in fits}
    if not has_local_programs and families - {"host"}:
        families.discard("host")  # a profile's own driver is seldom installed here

    settings = replace(inputs.project.settings, targets=tuple(sorted(families)))
    project = replace(inputs.project, settings=settings)
    return replace(inputs, programs=programs, project=project)


def _was_recorded_locally(program: SourceProgram) -> bool:
    """Tell whether a program was recorded without `--as`, on the machine's own devices."""
    return program.is_recorded and ANY_TARGET in program.refusals


def _installed_drivers() -> set[str]:
    drivers = {device.driver for device in client.list_devices()}
    if not drivers:
        raise BuildError("this machine has no OpenCL device; name --targets")
    return drivers


def _targets_of_drivers(drivers: Collection[str]) -> frozenset[str]:
    """Return the targets that make code for some drivers of this machine."""
    targets = {f"host:{driver}" for driver in drivers}
    if "nvidia" in drivers and _has_ptxas():
        targets.add("nvidia")
    return frozenset(targets)


def _targets_for(program: SourceProgram, local_targets: frozenset[str]) -> frozenset[str]:
    """Return the targets of a program's profiles, or `local_targets` if it has no profile."""
    targets = local_targets if program.fits is None else program.fits
    if "nvidia" in targets:
        # The cubins are better than the driver's own PTX, which is tied to its release.
        return targets - {"host:nvidia"}
    return targets


def _has_ptxas() -> bool:
    """Tell whether NVIDIA's assembler is installed, and warn if it is not."""
    try:
        with Toolbox() as toolbox:
            return bool(COMPILERS["nvidia"](toolbox))
    except MissingToolError as error:
        warn(f"this pack will work only with this exact GPU and driver, since {error}")
        return False


def _with_captures(inputs: Inputs, folder: Path, known_ptx: Mapping[str, str]) -> Inputs:
    """Add a capture from this machine's NVIDIA driver for each program, stored in `folder`."""
    result = driver_ptx.capture(inputs.project, inputs.programs, folder, known_ptx)
    for failure in result.failures:
        warn(failure)
    new_captures = captures.by_key(captures.files_in(folder))
    return replace(inputs, captures={**new_captures, **inputs.captures})


def _any_supports_late_defines(vendors: Collection[str]) -> bool:
    return any(COMPILERS[vendor].takes_late_defines for vendor in vendors)


def late_define_advice(built: Build) -> Iterator[str]:
    """Yield advice on the macros that have different values in otherwise equal programs."""
    value_counts = changing_macros(
        (program.text, program.options, program.late) for program in built.programs
    )
    # A driver's own macro, such as cl_khr_fp64, describes the device and not the user's data.
    value_counts = {n: count for n, count in value_counts.items() if n not in known_names()}
    if not value_counts:
        return
    listed = ", ".join(f"{name} ({count} values)" for name, count in value_counts.items())
    yield f"These macros changed from program to program: {listed}."
    if _any_supports_late_defines(built.vendors):
        yield f"To serve other values too, try --late-defines {','.join(value_counts)}"
