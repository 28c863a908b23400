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


class Plan(NamedTuple):
    jobs: list[Job]  # target by target, so that neighbours seldom wait on a shared stage
    left_out: dict[str, dict[str, str]]  # by program key: a target that has no job, and why
    notes: list[str]


def plan(
    inputs: Inputs,
    programs: Sequence[SourceProgram],
    bundled: Mapping[str, Sequence[Packed]],
    toolbox: Toolbox,
    warnings: list[str],
) -> Plan:
    """What to compile, of all that `bundled` lacks. Adds to `warnings` what cannot be."""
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
    missing: dict[Target, tuple[MissingToolError, list[SourceProgram]]] = {}
    for name, own in wanting.items():
        try:
            if name.vendor not in compilers:
                compilers[name.vendor] = COMPILERS[name.vendor](toolbox)
        except MissingToolError as error:
            missing[name] = error, own
            continue
        compiler = compilers[name.vendor]
        for target in compiler.expand(name):
            # A member that is asked for by name may be one that no profile stands for.
            takes_all = target == name and not any(target in (p.fits or ()) for p in own)
            takers = [p for p in own if takes_all or p.could_run_on(target)]
            try:
                compiler.check(target)
            except MissingToolError as error:
                missing[target] = error, takers
                continue
            for program in takers:
                made = (packed.artifact for packed in bundled.get(program.key, ()))
                if target not in map(compiler.target_of, made):
                    jobs[target, program.key] = Job(program, compiler, target)

    left_out: dict[str, dict[str, str]] = defaultdict(dict)
    notes = []
    served = {key for _, key in jobs} | {key for key, own in bundled.items() if own}
    for name, (cause, own) in missing.items():
        if lacking := [p for p in own if not _is_bundled(name, bundled.get(p.key, ()))]:
            # By default a compiler goes unused where it cannot serve, if another one does.
            if asked is not None or any(program.key not in served for program in lacking):
                warnings.append(f"{name} is not built: {cause}")
            elif name.vendor in compilers:
                notes.append(f"{name} is not built: {cause}")
        for program in lacking:
            left_out[program.key][name] = "the build had no compiler for it"
    return Plan(sorted(jobs.values(), key=lambda job: job.target), left_out, notes)


def narrow(request: Target, program: SourceProgram) -> list[Target]:
    """What is left of a project's target under a program's own list and its profiles."""
    if program.wants(request):
        return [request]
    return [
        t for t in sorted(program.targets or ()) if request.covers(t) and program.wants(t)
    ]


def _is_bundled(name: Target, bundled: Sequence[Packed]) -> bool:
    return any(name.covers(Target(packed.artifact.target)) for packed in bundled)
