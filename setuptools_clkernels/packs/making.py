"""Compiles recordings for a pack, which has no project and no settings."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..build import capturing
from ..build.run import Build, build, warn
from ..compilers import COMPILERS, MissingToolError, Toolbox
from ..config import Project, Settings
from ..config.targets import Target
from ..errors import BuildError
from ..project import captures
from ..project.inputs import Inputs, read_inputs
from ..project.programs import SourceProgram
from ..worker import client


def compile_recordings(
    folders: Sequence[Path], settings: Settings, drivers: Collection[str] = ()
) -> tuple[Inputs, Build]:
    """The programs of these recordings, and their artifacts.

    Where `settings` has no targets, a program is compiled for the profiles that it was
    recorded as, or else for `drivers`, which default to all of this machine's.
    Raises ConfigError for a recording, and BuildError if nothing could be compiled.
    """
    settings = replace(settings, recordings=tuple(str(f.resolve()) for f in folders))
    with tempfile.TemporaryDirectory(prefix="clkernels-") as scratch:
        inputs = read_inputs(Project(Path(scratch), settings))
        if not inputs.programs:
            raise BuildError(f"no program is recorded in {', '.join(map(str, folders))}")
        if settings.targets is None:
            inputs = _for_their_devices(inputs, drivers)
        built = build(_with_captures(inputs))
    built.report()
    if not built.vendors:
        raise BuildError("no program could be prebuilt, so there is no pack")
    return inputs, built


def _for_their_devices(inputs: Inputs, drivers: Collection[str]) -> Inputs:
    has_local = any(program.fits is None for program in inputs.programs)
    if has_local and not drivers:
        drivers = {device.driver for device in client.list_devices()}
        if not drivers:
            raise BuildError("this machine has no OpenCL device; name --targets")
    local = {f"host:{driver}" for driver in drivers}
    if "nvidia" in drivers and _has_ptxas(inputs.project):
        local.add("nvidia")

    def narrowed(program: SourceProgram) -> SourceProgram:
        fits = frozenset(local) if program.fits is None else program.fits
        # That would be the driver's PTX, tied to its release, and the cubins outdo it.
        return replace(program, fits=fits - {"host:nvidia"} if "nvidia" in fits else fits)

    programs = list(map(narrowed, inputs.programs))
    vendors = {Target(fit).vendor for program in programs for fit in program.fits or ()}
    if not has_local and vendors - {"host"}:
        vendors.discard("host")  # a profile's own driver is seldom here
    return _with_settings(
        replace(inputs, programs=programs), targets=tuple(sorted(vendors))
    )


def _has_ptxas(project: Project) -> bool:
    with Toolbox(project) as toolbox:
        try:
            COMPILERS["nvidia"](toolbox)
        except MissingToolError as error:
            warn(f"this pack will serve only this very GPU and driver, since {error}")
            return False
    return True


def _with_captures(inputs: Inputs) -> Inputs:
    vendors = {Target(name).vendor for name in inputs.project.settings.targets or ()}
    if "nvidia" not in vendors or not capturing.nvidia_gpu():
        return inputs
    folder = inputs.project.root / "captures"
    for failure in capturing.capture(inputs.project, inputs.programs, folder).failures:
        warn(failure)
    return replace(inputs, captures=captures.by_key(captures.files_in(folder)))


def _with_settings(inputs: Inputs, targets: tuple[str, ...]) -> Inputs:
    settings = replace(inputs.project.settings, targets=targets)
    return replace(inputs, project=replace(inputs.project, settings=settings))
