"""Decides which programs to compile for which targets, and runs each such job."""

from __future__ import annotations

import json
import traceback
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import __version__
from ..compilers import COMPILERS, OFFLINE
from ..compilers.base import (
    Compiled,
    Compiler,
    MissingToolError,
    NoArtifact,
    ToolError,
    UnsupportedError,
)
from ..compilers.toolbox import Toolbox
from ..config.targets import Target
from ..late_defines import slots
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..runtime.late import encoded, marker
from ..runtime.source import MIB, digest
from ..runtime.store import OBJECT_BYTES, Artifact, encode
from .store import Packed, pack, stored_fields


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
    """Decide what to compile, of all that `bundled` lacks, and add warnings for the rest."""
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
    for name, members in wanting.items():
        try:
            if name.vendor not in compilers:
                compilers[name.vendor] = COMPILERS[name.vendor](toolbox)
        except MissingToolError as error:
            missing[name] = error, members
            continue
        compiler = compilers[name.vendor]
        for target in compiler.expand(name):
            # A member that is asked for by name may be one that no profile stands for.
            takes_all = target == name and not any(
                target in (p.fits or ()) for p in members
            )
            takers = [p for p in members if takes_all or p.could_run_on(target)]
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
    served = {key for _, key in jobs} | {key for key, members in bundled.items() if members}
    for name, (cause, members) in missing.items():
        if lacking := [p for p in members if not _is_bundled(name, bundled.get(p.key, ()))]:
            # By default a compiler goes unused where it cannot serve, if another one does.
            if asked is not None or any(program.key not in served for program in lacking):
                warnings.append(f"{name} is not built: {cause}")
            elif name.vendor in compilers:
                notes.append(f"{name} is not built: {cause}")
        for program in lacking:
            left_out[program.key][name] = "the build had no compiler for it"
    return Plan(sorted(jobs.values(), key=lambda job: job.target), left_out, notes)


def narrow(request: Target, program: SourceProgram) -> list[Target]:
    """Return what is left of a project's target under a program's own list and its profiles."""
    if program.wants(request):
        return [request]
    return [
        t for t in sorted(program.targets or ()) if request.covers(t) and program.wants(t)
    ]


def _is_bundled(name: Target, bundled: Sequence[Packed]) -> bool:
    return any(name.covers(Target(packed.artifact.target)) for packed in bundled)


class Result(NamedTuple):
    outcome: Packed | NoArtifact
    was_cached: bool = False
    # Each late define that this artifact has built in, and why.
    fixed: Sequence[tuple[str, str]] = ()
    note: str = ""  # for the author, on how it was made


def run(job: Job, toolbox: Toolbox) -> Result:
    """Compile with as many late defines left open as can be."""
    late = job.program.late
    if not (late and job.compiler.takes_late_defines):
        return _attempt(job, job.program, toolbox)

    @cache
    def attempt(names: slots.Names) -> Result:
        variant = ("late", *names) if names else ()
        return _attempt(job, job.program.template(names), toolbox, *variant)

    def obstacle(names: slots.Names) -> NoArtifact | None:
        outcome = attempt(names).outcome
        return outcome if isinstance(outcome, NoArtifact) else None

    names, fixed = slots.open_names(late, obstacle)
    return attempt(names)._replace(fixed=sorted(fixed.items()))


def _attempt(job: Job, program: SourceProgram, toolbox: Toolbox, *variant: str) -> Result:
    compiler, target = job.compiler, job.target
    folder = f"{job.program.names[0]}-{job.program.key[:8]}", "-".join([target, *variant])
    key = [program.key, target, compiler.fingerprint(program, target)]
    try:
        with toolbox.job(*folder):
            entry, was_cached = toolbox.cached(
                key, lambda: _entry(compiler.compile(program, target))
            )
    except NoArtifact as error:
        return Result(error)
    except OSError as error:
        return Result(ToolError(str(error)))
    except Exception as error:  # a fault of ours must not cost the author a wheel
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return Result(ToolError(f"a bug in setuptools-clkernels, at {where}: {error!r}"))
    header, _, data = entry.partition(b"\n")
    fields, note = json.loads(header)
    return Result(Packed(Artifact.from_json(fields), data), was_cached, note=note)


def _entry(compiled: Compiled) -> bytes:
    """Make a cache entry: a line of JSON, then the packed code."""
    if len(compiled.code) > OBJECT_BYTES:
        raise UnsupportedError(
            f"the result is over the limit of {OBJECT_BYTES // MIB} MiB; split the program"
        )
    for number in compiled.requires.late:
        place = encoded(marker(int(number)), as_text=compiled.format == "ptx")
        if compiled.code.count(place) != 1:
            raise UnsupportedError("the code has no single place for the value")
    # Inflating a CPU driver's large binary takes longer than all else the loader does.
    data = pack(compiled.code, compress=compiled.target != "host")
    artifact = Artifact(
        target=compiled.target,
        format=compiled.format,
        digest=digest(data),
        size=len(compiled.code),
        kernels=sorted(compiled.kernels),
        requires=compiled.requires,
        build_flags=compiled.build_flags,
        producer=__version__,
        from_driver=compiled.from_driver,
    )
    return encode([stored_fields(artifact), compiled.note]) + b"\n" + data
