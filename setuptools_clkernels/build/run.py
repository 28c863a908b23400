"""Compiles programs for targets: in parallel, and cached by content."""

from __future__ import annotations

import json
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tqdm import tqdm

from ..compilers import (
    CompileError,
    NoArtifact,
    NotTried,
    ReplacedError,
    Toolbox,
    ToolError,
    UnsupportedError,
)
from ..errors import BuildError, ConfigError
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..runtime import limits
from ..runtime.source.identity import digest
from ..runtime.store.entries import Artifact, encode
from .bundles import read_bundles
from .plan import Job, plan
from .store import Packed, pack

_Outcome = Packed | NoArtifact
# The same input would fail again, so these are cached as results are.
_LASTING = {
    kind.__name__: kind
    for kind in (CompileError, NotTried, ReplacedError, UnsupportedError)
}


@dataclass(frozen=True)
class Build:
    artifacts: dict[str, list[Packed]]  # by program key
    warnings: list[str]
    compiled: int
    cached: int
    bundled: int

    @property
    def has_host_code(self) -> bool:
        return any(
            packed.artifact.vendor == "host"
            for own in self.artifacts.values()
            for packed in own
        )

    def report(self) -> None:
        for warning in self.warnings:
            warn(warning)
        print(
            f"clkernels: {self.compiled} compiled, {self.cached} cached, "
            f"{self.bundled} from bundles",
            file=sys.stderr,
        )


def warn(message: str) -> None:
    print(f"clkernels: warning: {message}", file=sys.stderr)


def build(inputs: Inputs, shard: slice = slice(None), *, use_bundles: bool = True) -> Build:
    settings = inputs.project.settings
    warnings: list[str] = []
    bundled = read_bundles(inputs, warnings) if use_bundles else {}
    artifacts = defaultdict(list, {key: list(own) for key, own in bundled.items()})
    failures: dict[SourceProgram, list[tuple[str, NoArtifact]]] = defaultdict(list)
    with Toolbox(inputs.project) as toolbox:
        jobs = plan(inputs, inputs.programs[shard], bundled, toolbox, warnings)
        results = _run_all(jobs, toolbox)
    made = {(job.program, job.target) for job in jobs} | {
        (program, packed.artifact.target)
        for program in inputs.programs
        for packed in bundled.get(program.key, ())
    }
    for job, (outcome, _) in zip(jobs, results, strict=True):
        if isinstance(outcome, Packed):
            artifacts[job.program.key].append(outcome)
        elif not (isinstance(outcome, ReplacedError) and (job.program, outcome.by) in made):
            failures[job.program].append((job.target, outcome))

    errors = []
    for program, own in failures.items():
        # Another kind of failure leaves open that the source is right.
        kinds = {type(failure) for _, failure in own} - {NotTried, ToolError}
        if kinds == {CompileError} and not (artifacts[program.key] or program.is_recorded):
            log = next(f for _, f in own if isinstance(f, CompileError))
            errors.append(f"{program} does not compile:\n{program.locate(str(log))}")
        else:
            warnings += _explain(program, own)
    if errors:
        more = f"\n...and {len(errors) - 3} more programs" if len(errors) > 3 else ""
        raise BuildError("\n".join(errors[:3]) + more)
    if warnings and settings.strict:
        raise BuildError("\n".join(["strict is on, so these are errors:", *warnings]))
    cached = sum(was_cached for _, was_cached in results)
    merged = sum(map(len, bundled.values()))
    return Build(dict(artifacts), warnings, len(jobs) - cached, cached, merged)


def _explain(program: SourceProgram, failures: list[tuple[str, NoArtifact]]) -> list[str]:
    targets = defaultdict(list)
    for target, failure in failures:
        targets[program.locate(str(failure))].append(target)
    return [
        f"{program} has no artifact for {', '.join(names)}, where users will get a "
        f"source build: {cause}"
        for cause, names in targets.items()
    ]


def worker_count() -> int:
    asked = os.environ.get("CLKERNELS_JOBS", "").strip()
    if asked and not (asked.isdecimal() and int(asked)):
        raise ConfigError(f"CLKERNELS_JOBS must be a whole number from 1, not {asked!r}")
    return int(asked or min(os.cpu_count() or 1, 32))


def _run_all(jobs: Sequence[Job], toolbox: Toolbox) -> list[tuple[_Outcome, bool]]:
    pool = ThreadPoolExecutor(worker_count())
    try:
        results = pool.map(lambda job: _run(job, toolbox), jobs)
        # disable=None: only on a terminal.
        return list(
            tqdm(results, "compiling", len(jobs), leave=False, disable=None, delay=1)
        )
    finally:
        pool.shutdown(cancel_futures=True)


def _run(job: Job, toolbox: Toolbox) -> tuple[_Outcome, bool]:
    """A job's outcome, and whether it came from the cache."""
    program, compiler, target = job
    key = [program.key, target, compiler.fingerprint(program, target)]
    try:
        entry, was_cached = toolbox.cached(key, lambda: _compile(job))
    except ToolError as error:
        return error, False
    header, _, data = entry.partition(b"\n")
    fields = json.loads(header)
    if "failure" in fields:
        return _LASTING[fields["failure"]](*fields["args"]), was_cached
    return Packed(Artifact.from_json(fields), data), was_cached


def _compile(job: Job) -> bytes:
    """A cache entry: a line of JSON, then any packed code."""
    try:
        compiled = job.compiler.compile(job.program, job.target)
        if len(compiled.code) > limits.OBJECT_BYTES:
            raise UnsupportedError(
                f"the result is over the limit of {limits.OBJECT_BYTES // limits.MIB} "
                "MiB; split the program"
            )
    except tuple(_LASTING.values()) as error:
        return encode({"failure": type(error).__name__, "args": error.args}) + b"\n"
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
    )
    return encode(artifact.to_json()) + b"\n" + data
