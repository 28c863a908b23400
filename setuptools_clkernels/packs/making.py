"""Compiles recordings for a pack, which has no project, and sums up the result."""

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
    """What a run of the command has shown, beyond its recording."""

    drivers: Collection[str] = ()  # that it built with
    variables: Mapping[str, str] = {}  # those drivers', which the job may have set itself
    ptx: Mapping[str, str] = {}  # by program key: what NVIDIA's driver has made already
    skipped: Sequence[str] = ()  # each program that could not be recorded, and why
    packages: Mapping[str, str] = {}  # the versions of those that it imported


def compile_recordings(folders: Sequence[Path], settings: Settings, job: JobFacts) -> Build:
    """Compile the programs of these recordings, and return them with their artifacts.

    Where `settings` has no targets, a program is compiled for the profiles that it was
    recorded as, or else for the job's drivers, or else for all of this machine's.
    Raises ConfigError for a recording, and BuildError if nothing could be compiled.
    """
    settings = replace(settings, recordings=tuple(str(f.resolve()) for f in folders))
    with tempfile.TemporaryDirectory(prefix="clkernels-") as scratch:
        inputs = read_inputs(Project(Path(scratch), settings))
        if not inputs.programs:
            raise BuildError(f"no program is recorded in {', '.join(map(str, folders))}")
        if settings.targets is None:
            inputs = _for_their_devices(inputs, job.drivers)
        vendors = {Target(name).vendor for name in inputs.project.settings.targets or ()}
        if settings.late_defines and not _take_late_defines(vendors):
            warn(
                f"--late-defines has no effect on code for {', '.join(sorted(vendors))}, which "
                "serves the recorded values alone; run the command with each that you need"
            )
        if "nvidia" in vendors and driver_ptx.nvidia_gpu():
            inputs = _with_captures(inputs, job.ptx)
        built = build(inputs, BuildOptions(), made_from=job.packages)
    built.remarks.print()
    if not built.vendors:
        raise BuildError("no program could be prebuilt, so there is no pack")
    return built


def _for_their_devices(inputs: Inputs, drivers: Collection[str]) -> Inputs:
    has_local = any(program.fits is None for program in inputs.programs)
    if has_local and not drivers:
        drivers = {device.driver for device in client.list_devices()}
        if not drivers:
            raise BuildError("this machine has no OpenCL device; name --targets")
    local = {f"host:{driver}" for driver in drivers}
    if "nvidia" in drivers and _has_ptxas():
        local.add("nvidia")

    def narrowed(program: SourceProgram) -> SourceProgram:
        fits = frozenset(local) if program.fits is None else program.fits
        # That would be the driver's PTX, tied to its release, and the cubins outdo it.
        return replace(program, fits=fits - {"host:nvidia"} if "nvidia" in fits else fits)

    programs = list(map(narrowed, inputs.programs))
    vendors = {Target(fit).vendor for program in programs for fit in program.fits or ()}
    if not has_local and vendors - {"host"}:
        vendors.discard("host")  # a profile's own driver is seldom here
    settings = replace(inputs.project.settings, targets=tuple(sorted(vendors)))
    return replace(
        inputs, programs=programs, project=replace(inputs.project, settings=settings)
    )


def _has_ptxas() -> bool:
    try:
        with Toolbox() as toolbox:
            return bool(COMPILERS["nvidia"](toolbox))
    except MissingToolError as error:
        warn(f"this pack will serve only this very GPU and driver, since {error}")
        return False


def _with_captures(inputs: Inputs, ptx: Mapping[str, str]) -> Inputs:
    folder = inputs.project.root / "captures"
    for failure in driver_ptx.capture(
        inputs.project, inputs.programs, folder, ptx
    ).failures:
        warn(failure)
    return replace(inputs, captures=captures.by_key(captures.files_in(folder)))


def _take_late_defines(vendors: Collection[str]) -> bool:
    return any(COMPILERS[vendor].takes_late_defines for vendor in vendors)


def summary(built: Build, skipped: Sequence[str]) -> Iterator[str]:
    """Yield the lines that tell a deployer what a new pack holds, and what it lacks."""
    programs = built.programs
    counts: Counter[str] = Counter()
    left_out = []
    for program in programs:
        for artifact, _ in built.artifacts.get(program.key, ()):
            kind = (
                f"{artifact.target} {artifact.requires.identity.get('device version', '')}"
            )
            maker = "the vendor's compiler" if artifact.from_driver else "clang"
            counts[f"{kind.strip()}, by {maker}"] += 1
        if not built.artifacts.get(program.key):
            reasons = built.left_out.get(program.key, {}).values()
            left_out.append(
                f"{program}: {min(reasons, default='no target was built for it')}"
            )
    yield f"It holds {len(programs) - len(left_out)} of {len(programs) + len(skipped)} programs:"
    yield from (f"  {count} for {kind}" for kind, count in sorted(counts.items()))
    if left_out or skipped:
        yield "These will build from source:"
        yield from (f"  {line}" for line in (*left_out, *skipped))
    if changing := changing_macros((p.text, p.options, p.late) for p in programs):
        told = ", ".join(f"{name} ({count} values)" for name, count in changing.items())
        yield f"These macros changed from program to program: {told}."
        if _take_late_defines(built.vendors):
            yield f"To serve other values too, try --late-defines {','.join(changing)}"
