"""Decides which programs to compile for which targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..compilers import COMPILERS, OFFLINE, Compiler, MissingToolError, Toolbox
from ..config.targets import Target
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from .store import Packed


class Job(NamedTuple):
    program: SourceProgram
    compiler: Compiler
    target: Target


def plan(
    inputs: Inputs,
    programs: Sequence[SourceProgram],
    bundled: Mapping[str, Sequence[Packed]],
    toolbox: Toolbox,
    warnings: list[str],
) -> list[Job]:
    """The jobs, target by target, so that neighbours seldom wait on a shared stage."""
    asked = inputs.project.settings.targets
    requests = list(map(Target, OFFLINE if asked is None else asked))
    wanting: dict[Target, list[SourceProgram]] = defaultdict(list)
    for program in programs:
        names = [name for request in requests for name in narrow(request, program)]
        for name in names:
            wanting[name].append(program)
        if program.targets and not names and asked is None:
            warnings.append(f"{program} has only the target host; add it to the project's")

    compilers: dict[str, Compiler] = {}
    jobs: dict[tuple[str, str], Job] = {}
    missing: dict[Target, MissingToolError] = {}
    for name, own in wanting.items():
        try:
            if name.vendor not in compilers:
                compilers[name.vendor] = COMPILERS[name.vendor](toolbox)
            compiler = compilers[name.vendor]
            targets = compiler.expand(name)
        except MissingToolError as error:
            missing[name] = error
            continue
        for program in own:
            done = {compiler.target_of(p.artifact) for p in bundled.get(program.key, ())}
            for target in targets:
                if target not in done and program.could_run_on(target):
                    jobs[target, program.key] = Job(program, compiler, target)

    served = {key for _, key in jobs} | {key for key, own in bundled.items() if own}
    for name, cause in missing.items():
        # By default a compiler that is not installed goes unused, if another one serves.
        is_needed = any(program.key not in served for program in wanting[name])
        is_asked = asked is not None or name.vendor in compilers
        if is_needed or (is_asked and not _covered(name, wanting[name], bundled)):
            warnings.append(f"{name} is not built: {cause}")
    return sorted(jobs.values(), key=lambda job: job.target)


def narrow(request: Target, program: SourceProgram) -> list[Target]:
    """What is left of a project's target under a program's own list and its profiles."""
    if program.wants(request):
        return [request]
    return [
        t for t in sorted(program.targets or ()) if request.covers(t) and program.wants(t)
    ]


def _covered(
    name: Target, programs: Sequence[SourceProgram], bundled: Mapping[str, Sequence[Packed]]
) -> bool:
    return all(
        any(name.covers(Target(p.artifact.target)) for p in bundled.get(program.key, ()))
        for program in programs
    )
