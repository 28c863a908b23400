"""Runs one job: a program compiled for a single target, cached by content."""

from __future__ import annotations

import json
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import __version__
from ..compilers import Compiled, NoArtifact, Toolbox, ToolError, UnsupportedError
from ..project.programs import SourceProgram
from ..runtime import limits
from ..runtime.source.identity import digest
from ..runtime.source.late import encoded, marker
from ..runtime.store.entries import Artifact, encode
from .plan import Job
from .store import Packed, pack


class Result(NamedTuple):
    outcome: Packed | NoArtifact
    was_cached: bool = False
    # Each late define that this artifact has built in, and why.
    fixed: Sequence[tuple[str, str]] = ()


def run(job: Job, toolbox: Toolbox) -> Result:
    """Compile with as many late defines left open as can be."""
    late = job.program.late
    if not (late and job.compiler.takes_late_defines):
        return _attempt(job, job.program, toolbox)
    fixed = {n: f"{v} is no plain literal" for n, v in late.slots if not late.type_of(v)}
    names = sorted({name for name, value in late.slots if late.type_of(value)})

    def attempt(chosen: list[str]) -> Result:
        program = job.program.template(chosen) if chosen else job.program
        return _attempt(job, program, toolbox, *(["late", *chosen] if chosen else []))

    result = attempt(names)
    if names and isinstance(result.outcome, NoArtifact):
        together, result = result.outcome, attempt([])
        if isinstance(result.outcome, NoArtifact):
            return result
        alone = {name: attempt([name]).outcome for name in names}
        rest = [name for name in names if isinstance(alone[name], Packed)]
        if isinstance((partly := attempt(rest)).outcome, Packed):
            result, names = partly, [name for name in names if name not in rest]
        for name in names:
            cause = alone[name] if isinstance(alone[name], NoArtifact) else together
            fixed[name] = str(cause).partition("\n")[0]
    return result._replace(fixed=sorted(fixed.items()))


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
    return Result(Packed(Artifact.from_json(json.loads(header)), data), was_cached)


def _entry(compiled: Compiled) -> bytes:
    """A cache entry: a line of JSON, then the packed code."""
    if len(compiled.code) > limits.OBJECT_BYTES:
        raise UnsupportedError(
            f"the result is over the limit of {limits.OBJECT_BYTES // limits.MIB} "
            "MiB; split the program"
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
    )
    return encode(artifact.to_json()) + b"\n" + data
