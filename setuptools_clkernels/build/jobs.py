"""Compiles one program for one target, through the build cache."""

from __future__ import annotations

import json
import traceback
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import __version__
from ..compilers.base import Compiled, Compiler
from ..compilers.errors import NoArtifact, ToolError, UnsupportedError
from ..compilers.toolbox import Toolbox
from ..config.targets import Target
from ..late_defines import slots
from ..project.programs import SourceProgram
from ..runtime.digests import encode
from ..runtime.late import encoded, marker
from ..runtime.source import MIB
from ..runtime.store import OBJECT_BYTES, Artifact
from .store import Code, artifact_fields


class Job(NamedTuple):
    program: SourceProgram
    compiler: Compiler
    target: Target


class Result(NamedTuple):
    job: Job
    outcome: Code | NoArtifact
    was_cached: bool = False
    # Each late define whose value had to be built in, and why.
    fixed: Mapping[str, str] = {}
    note: str = ""  # for the author, on how the code was made


def run(job: Job, toolbox: Toolbox) -> Result:
    """Compile a program, leaving as many of its late defines open as possible."""
    late = job.program.late
    if not (late and job.compiler.takes_late_defines):
        return _attempt(job, (), toolbox)

    @cache
    def attempt(names: slots.Names) -> Result:
        return _attempt(job, names, toolbox)

    def failure(names: slots.Names) -> NoArtifact | None:
        outcome = attempt(names).outcome
        return outcome if isinstance(outcome, NoArtifact) else None

    names, fixed = slots.open_names(late, failure)
    return attempt(names)._replace(fixed=fixed)


def _attempt(job: Job, open_names: slots.Names, toolbox: Toolbox) -> Result:
    """Compile the job's program with these late defines left open. It raises no error."""
    _, compiler, target = job
    program = job.program.template(open_names)
    key = [program.key, target, compiler.fingerprint(program, target)]
    program_folder = f"{job.program.names[0]}-{job.program.key[:8]}"
    target_folder = "-".join([target, "late", *open_names]) if open_names else target
    try:
        with toolbox.job(program_folder, target_folder):
            entry, was_cached = toolbox.cached(
                key, lambda: _cache_entry(compiler.compile(program, target))
            )
    except NoArtifact as error:
        return Result(job, error)
    except OSError as error:
        return Result(job, ToolError(str(error)))
    except Exception as error:  # a bug of ours must not cost the author a wheel
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        message = f"a bug in setuptools-clkernels, at {where}: {error!r}"
        return Result(job, ToolError(message))
    header, _, data = entry.partition(b"\n")
    fields, note = json.loads(header)
    return Result(job, Code(Artifact.from_json(fields), data), was_cached, note=note)


def _cache_entry(compiled: Compiled) -> bytes:
    """Make an entry for the build cache: a line of JSON, then the compressed code."""
    if len(compiled.code) > OBJECT_BYTES:
        raise UnsupportedError(
            f"the result is over the limit of {OBJECT_BYTES // MIB} MiB; split the program"
        )
    # Intel's code holds each value in two forms, so that compiler has a check of its own.
    if Target(compiled.target).vendor != "intel":
        _check_single_places(compiled)
    artifact = Artifact(
        target=compiled.target,
        format=compiled.format,
        digest="",
        size=0,
        kernels=sorted(compiled.kernels),
        requires=compiled.requires,
        build_flags=compiled.build_flags,
        producer=__version__,
        from_driver=compiled.from_driver,
    )
    artifact, data = Code.of(artifact, compiled.code)
    return encode([artifact_fields(artifact), compiled.note]) + b"\n" + data


def _check_single_places(compiled: Compiled) -> None:
    """Raise UnsupportedError unless the marker of each late define stands once in the code."""
    for number in compiled.requires.late:
        place = encoded(marker(int(number)), is_text=compiled.format == "ptx")
        if compiled.code.count(place) != 1:
            raise UnsupportedError("the code has no single place for the value")
