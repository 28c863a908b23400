"""Decides which programs to compile for which targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..compilers import COMPILERS
from ..compilers.base import Compiler
from ..compilers.errors import MissingToolError
from ..compilers.toolbox import Toolbox
from ..config import Project
from ..config.targets import Target
from ..messages import Remarks
from ..project.programs import SourceProgram
from .jobs import Job
from .store import Code


class Plan(NamedTuple):
    jobs: list[Job]
    unserved: list[tuple[SourceProgram, Target]]  # wanted, but there is no compiler for it
    remarks: Remarks


class _Missing(NamedTuple):
    """A target that the installed tools cannot compile for."""

    target: Target
    error: MissingToolError
    programs: list[SourceProgram]  # those that wanted it


def plan(
    project: Project,
    programs: Sequence[SourceProgram],
    bundled: Mapping[str, Sequence[Code]],
    toolbox: Toolbox,
    left_out: Collection[str] = (),
) -> Plan:
    """Make a job for each program and target that has a compiler, and no bundled code.

    `left_out` has the families of targets to skip.
    """
    named = project.settings.targets
    requests = [target for target in project.targets if target.vendor not in left_out]
    wanting: dict[Target, list[SourceProgram]] = defaultdict(list)
    warnings = []
    for program in programs:
        targets = [target for request in requests for target in narrow(request, program)]
        for target in targets:
            wanting[target].append(program)
        if program.targets and not targets and named is None:
            warnings.append(f"{program} has only the target host; add it to the project's")

    planner = _Planner(bundled, toolbox)
    for request, its_programs in wanting.items():
        planner.add(request, its_programs)

    # The targets that are not built, by the reason.
    to_warn_of = defaultdict(list)
    to_note = defaultdict(list)
    unserved = []
    served = {key for _, key in planner.jobs} | {key for key in bundled if bundled[key]}
    for target, error, wanting_it in planner.missing.values():
        lacking = [p for p in wanting_it if not _has_code(target, bundled.get(p.key, ()))]
        unserved += [(program, target) for program in lacking]
        if not lacking:
            continue
        # If the user named no targets, it is enough that each program gets some code.
        if named is not None or any(program.key not in served for program in lacking):
            to_warn_of[str(error)].append(target)
        elif target.vendor in planner.compilers:
            to_note[str(error)].append(target)
    warnings += _not_built(to_warn_of)
    notes = _not_built(to_note)
    # Ordered by target, so that two threads seldom wait for the same program's first stage.
    jobs = sorted(planner.jobs.values(), key=lambda job: job.target)
    return Plan(jobs, unserved, Remarks(warnings, notes))


def _not_built(targets_by_reason: Mapping[str, Sequence[Target]]) -> list[str]:
    messages = []
    for reason, targets in targets_by_reason.items():
        verb = "is" if len(targets) == 1 else "are"
        messages.append(f"{', '.join(targets)} {verb} not built: {reason}")
    return messages


def narrow(request: Target, program: SourceProgram) -> list[Target]:
    """Return the part of a project's target that a program wants: all, some members, or none."""
    if program.wants(request):
        return [request]
    own = sorted(program.targets or ())
    return [target for target in own if request.covers(target) and program.wants(target)]


class _Planner:
    def __init__(self, bundled: Mapping[str, Sequence[Code]], toolbox: Toolbox) -> None:
        self.bundled = bundled
        self.toolbox = toolbox
        self.compilers: dict[str, Compiler] = {}
        self.jobs: dict[tuple[Target, str], Job] = {}  # by target and program key
        self.missing: dict[Target, _Missing] = {}

    def add(self, request: Target, programs: list[SourceProgram]) -> None:
        """Add the jobs for a family of targets, or for one member."""
        try:
            compiler = self._compiler(request.vendor)
        except MissingToolError as error:
            self.missing[request] = _Missing(request, error, programs)
            return
        for target in compiler.expand(request):
            # The user may name a member that no profile stands for. It gets every program.
            has_profile = any(target in (program.fits or ()) for program in programs)
            takes_all = target == request and not has_profile
            chosen = [p for p in programs if takes_all or p.could_run_on(target)]
            chosen = [p for p in chosen if not self._is_bundled(p, compiler, target)]
            if not chosen:
                continue  # so no tool is fetched for it
            try:
                compiler.check(target)
            except MissingToolError as error:
                self.missing[target] = _Missing(target, error, chosen)
                continue
            for program in chosen:
                self.jobs[target, program.key] = Job(program, compiler, target)

    def _is_bundled(
        self, program: SourceProgram, compiler: Compiler, target: Target
    ) -> bool:
        codes = self.bundled.get(program.key, ())
        return any(compiler.target_of(code.artifact) == target for code in codes)

    def _compiler(self, vendor: str) -> Compiler:
        if vendor not in self.compilers:
            self.compilers[vendor] = COMPILERS[vendor](self.toolbox)
        return self.compilers[vendor]


def _has_code(target: Target, codes: Sequence[Code]) -> bool:
    return any(target.covers(Target(code.artifact.target)) for code in codes)
