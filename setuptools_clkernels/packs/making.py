"""Compiles the recordings for a pack, and summarizes the result."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..build import driver_ptx
from ..build.pipeline import Build, BuildOptions, build
from ..compilers import COMPILERS
from ..compilers.errors import MissingToolError
from ..compilers.toolbox import Toolbox
from ..config import Project, Settings
from ..config.targets import Target
from ..errors import BuildError
from ..late_defines.slots import changing_macros
from ..messages import warn
from ..project import captures
from ..project.inputs import Inputs, read_inputs
from ..project.programs import SourceProgram
from ..worker import client


class JobFacts(NamedTuple):
    """Facts from a run of the command that its recordings do not store."""

    drivers: Collection[str] = ()  # the drivers that the command used
    # Those drivers' variables, which the job may have set.
    variables: Mapping[str, str] = {}
    ptx: Mapping[str, str] = {}  # by program key: the PTX that NVIDIA's driver made
    skipped: Sequence[str] = ()  # each program that could not be recorded, and why
    # The version of each package that the command imported.
    packages: Mapping[str, str] = {}


def compile_recordings(folders: Sequence[Path], settings: Settings, job: JobFacts) -> Build:
    """Compile the recordings in `folders`, and return the programs with their artifacts.

    If `settings` has no targets, each program is compiled for the profiles that it was
    recorded under. A program with no profile is compiled for the job's drivers, or for
    all drivers of this machine if there was no job.

    Raises ConfigError for a bad recording, and BuildError if nothing could be compiled.
    """
    recordings = tuple(str(folder.resolve()) for folder in folders)
    settings = replace(settings, recordings=recordings)
    # A pack has no project, so an empty folder stands in for one.
    with tempfile.TemporaryDirectory(prefix="clkernels-") as scratch:
        inputs = read_inputs(Project(Path(scratch), settings))
        if not inputs.programs:
            raise BuildError(f"no program is recorded in {', '.join(map(str, folders))}")
        if settings.targets is None:
            inputs = _with_default_targets(inputs, job.drivers)
        vendors = {target.vendor for target in inputs.project.targets}
        if settings.late_defines and not _any_supports_late_defines(vendors):
            warn(
                f"--late-defines has no effect on code for {', '.join(sorted(vendors))}, which "
                "works only for the recorded values; run the command with each value you need"
            )
        if "nvidia" in vendors and driver_ptx.nvidia_gpu():
            inputs = _with_captures(inputs, job.ptx)
        built = build(inputs, BuildOptions(), made_from=job.packages)
    built.remarks.print()
    if not built.vendors:
        raise BuildError("no program could be prebuilt, so there is no pack")
    return built


def _with_default_targets(inputs: Inputs, drivers: Collection[str]) -> Inputs:
    """Set the targets to those of the devices that the programs were recorded for."""
    has_local_programs = any(program.fits is None for program in inputs.programs)
    if has_local_programs and not drivers:
        drivers = _installed_drivers()
    local_targets = _targets_of_drivers(drivers)

    programs = []
    vendors = set()
    for program in inputs.programs:
        fits = _targets_for(program, local_targets)
        programs.append(replace(program, fits=fits))
        vendors |= {Target(fit).vendor for fit in fits}
    if not has_local_programs and vendors - {"host"}:
        vendors.discard("host")  # a profile's own driver is seldom installed here

    settings = replace(inputs.project.settings, targets=tuple(sorted(vendors)))
    project = replace(inputs.project, settings=settings)
    return replace(inputs, programs=programs, project=project)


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


def _with_captures(inputs: Inputs, known_ptx: Mapping[str, str]) -> Inputs:
    """Add a capture from this machine's NVIDIA driver for each program."""
    folder = inputs.project.root / "captures"
    result = driver_ptx.capture(inputs.project, inputs.programs, folder, known_ptx)
    for failure in result.failures:
        warn(failure)
    return replace(inputs, captures=captures.by_key(captures.files_in(folder)))


def _any_supports_late_defines(vendors: Collection[str]) -> bool:
    return any(COMPILERS[vendor].takes_late_defines for vendor in vendors)


def summary(built: Build, skipped: Sequence[str]) -> Iterator[str]:
    """Yield the lines of a report on which programs a new pack contains, and which it lacks."""
    left_out = _describe_left_out(built)
    prebuilt_count = len(built.programs) - len(left_out)
    total_count = len(built.programs) + len(skipped)
    yield f"It holds {prebuilt_count} of {total_count} programs:"
    for kind, count in sorted(_count_artifacts(built).items()):
        yield f"  {count} for {kind}"
    if left_out or skipped:
        yield "These will build from source:"
        for line in (*left_out, *skipped):
            yield f"  {line}"
    yield from _describe_changing_macros(built)


def _count_artifacts(built: Build) -> Counter[str]:
    """Count the artifacts of each kind, such as "nvidia:sm_90, by clang"."""
    counts: Counter[str] = Counter()
    for program in built.programs:
        for artifact, _ in built.artifacts.get(program.key, ()):
            device_version = artifact.requires.identity.get("device version", "")
            target = f"{artifact.target} {device_version}".strip()
            compiler = "the vendor's compiler" if artifact.from_driver else "clang"
            counts[f"{target}, by {compiler}"] += 1
    return counts


def _describe_left_out(built: Build) -> list[str]:
    """Return a line with the name and one reason for each program that has no artifact."""
    lines = []
    for program in built.programs:
        if not built.artifacts.get(program.key):
            reasons = built.left_out.get(program.key, {}).values()
            reason = min(reasons, default="no target was built for it")
            lines.append(f"{program}: {reason}")
    return lines


def _describe_changing_macros(built: Build) -> Iterator[str]:
    """Yield advice on the macros that have different values in otherwise equal programs."""
    value_counts = changing_macros(
        (program.text, program.options, program.late) for program in built.programs
    )
    if not value_counts:
        return
    listed = ", ".join(f"{name} ({count} values)" for name, count in value_counts.items())
    yield f"These macros changed from program to program: {listed}."
    if _any_supports_late_defines(built.vendors):
        yield f"To serve other values too, try --late-defines {','.join(value_counts)}"
