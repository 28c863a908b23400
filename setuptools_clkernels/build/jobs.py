"""Runs one job: a program compiled for a single target, cached by content."""

from __future__ import annotations

import json
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import __version__
from ..compilers import Compiled, NoArtifact, Toolbox, ToolError, UnsupportedError
from ..late_defines import choice
from ..project.programs import SourceProgram
from ..runtime.late import encoded, marker
from ..runtime.source import MIB, digest
from ..runtime.store import OBJECT_BYTES, Artifact, encode
from .plan import Job
from .store import Packed, pack, stored_fields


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
    def attempt(names: choice.Names) -> Result:
        variant = ("late", *names) if names else ()
        return _attempt(job, job.program.template(names), toolbox, *variant)

    def obstacle(names: choice.Names) -> NoArtifact | None:
        outcome = attempt(names).outcome
        return outcome if isinstance(outcome, NoArtifact) else None

    names, fixed = choice.open_names(late, obstacle)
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
    """A cache entry: a line of JSON, then the packed code."""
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
