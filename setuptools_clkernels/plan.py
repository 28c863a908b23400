"""Decides which programs to compile for which targets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .compilers import COMPILERS, OFFLINE, Compiler, MissingToolError, Toolbox
from .inputs import Inputs
from .programs import Program
from .store import Packed


class Job(NamedTuple):
    program: Program
    compiler: Compiler
    target: str


def plan(
    inputs: Inputs,
    programs: Sequence[Program],
    bundled: Mapping[str, Sequence[Packed]],
    toolbox: Toolbox,
    warnings: list[str],
) -> list[Job]:
    """The jobs, target by target, so that neighbours seldom wait on a shared stage."""
    asked = inputs.project.settings.targets
    requests = OFFLINE if asked is None else asked
    compilers: dict[str, Compiler] = {}
    jobs: dict[tuple[str, str], Job] = {}
    for request in dict.fromkeys(requests):
        vendor = request.partition(":")[0]
        wanting = {p: own for p in programs if (own := _narrow(request, p.targets))}
        if not wanting:
            continue
        try:
            if vendor not in compilers:
                compilers[vendor] = COMPILERS[vendor](toolbox)
            compiler = compilers[vendor]
            distinct = sorted({name for own in wanting.values() for name in own})
            expanded = {name: compiler.expand(name) for name in distinct}
        except MissingToolError as error:
            if asked is not None and not _covered(wanting, bundled):
                warnings.append(f"{request} is not built: {error}")
            continue
        for program, own in wanting.items():
            done = {compiler.target_of(p.artifact) for p in bundled.get(program.key, ())}
            for target in (t for name in own for t in expanded[name] if t not in done):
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
    wanting: Mapping[Program, list[str]], bundled: Mapping[str, Sequence[Packed]]
) -> bool:
    return all(
        any(_within(p.artifact.target, name) for p in bundled.get(program.key, ()))
        for program, own in wanting.items()
        for name in own
    )
