"""Decides which programs to compile for which targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..compilers import COMPILERS, OFFLINE, Compiler, MissingToolError, Toolbox
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from .store import Packed


class Job(NamedTuple):
    program: SourceProgram
    compiler: Compiler
    target: str


def plan(
    inputs: Inputs,
    programs: Sequence[SourceProgram],
    bundled: Mapping[str, Sequence[Packed]],
    toolbox: Toolbox,
    warnings: list[str],
) -> list[Job]:
    """The jobs, target by target, so that neighbours seldom wait on a shared stage."""
    asked = inputs.project.settings.targets
    requests = OFFLINE if asked is None else asked
    wanting: dict[str, list[SourceProgram]] = defaultdict(list)
    for program in programs:
        names = [name for request in requests for name in _narrow(request, program.targets)]
        for name in names:
            wanting[name].append(program)
        if program.targets and not names and asked is None:
            warnings.append(f"{program} has only the target host; add it to the project's")

    compilers: dict[str, Compiler] = {}
    jobs: dict[tuple[str, str], Job] = {}
    for name, own in wanting.items():
        vendor = name.partition(":")[0]
        try:
            if vendor not in compilers:
                compilers[vendor] = COMPILERS[vendor](toolbox)
            targets = compilers[vendor].expand(name)
        except MissingToolError as error:
            # By default, a compiler that is not installed is simply not used.
            if (asked is not None or vendor in compilers) and not _covered(
                name, own, bundled
            ):
                warnings.append(f"{name} is not built: {error}")
            continue
        compiler = compilers[vendor]
        for program in own:
            done = {compiler.target_of(p.artifact) for p in bundled.get(program.key, ())}
            for target in (target for target in targets if target not in done):
                jobs[target, program.key] = Job(program, compiler, target)
    return sorted(jobs.values(), key=lambda job: job.target)


def _narrow(request: str, narrowed: frozenset[str] | None) -> list[str]:
    """What is left of a project's target under a kernel's own list."""
    if narrowed is None or request.partition(":")[0] in narrowed:
        return [request]
    return [name for name in sorted(narrowed) if _within(name, request)]


def _within(target: str, request: str) -> bool:
    return request in (target, target.partition(":")[0])


def _covered(
    name: str, programs: Sequence[SourceProgram], bundled: Mapping[str, Sequence[Packed]]
) -> bool:
    return all(
        any(
            _within(packed.artifact.target, name) for packed in bundled.get(program.key, ())
        )
        for program in programs
    )
