"""Compiles a project's programs for its targets, in parallel, and sums up the outcome."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..compilers import CompileError, NoArtifact, ReplacedError, Toolbox, ToolError
from ..compilers.questions.mistakes import plain_mistake
from ..config.python_versions import allows_older
from ..errors import BuildError
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..pyproject import read_requires_python
from . import jobs
from .bundles import Bundled, read_bundles
from .embed import notices_for
from .parallel import in_parallel
from .plan import Job, plan
from .store import Packed

_Failures = dict[SourceProgram, list[tuple[str, NoArtifact]]]


@dataclass(frozen=True)
class Build:
    artifacts: dict[str, list[Packed]]  # by program key
    warnings: list[str]
    compiled: int
    cached: int
    bundled: int
    failed: int = 0
    notices: Sequence[Path] = ()  # of the code of others in it
    notes: Sequence[str] = ()
    # By program key: each target that has no artifact, and why. It names no folder.
    left_out: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def vendors(self) -> set[str]:
        return {packed.artifact.vendor for own in self.artifacts.values() for packed in own}

    @property
    def has_host_code(self) -> bool:
        return "host" in self.vendors

    def report(self) -> None:
        for warning in self.warnings:
            warn(warning)
        counts = (
            f"{self.compiled} compiled, {self.cached} cached, {self.bundled} from bundles"
        )
        for line in (*self.notes, counts + f", {self.failed} failed" * bool(self.failed)):
            print(f"clkernels: {line}", file=sys.stderr)


def warn(message: str) -> None:
    print(f"clkernels: warning: {message}", file=sys.stderr)


def build(
    inputs: Inputs,
    shard: slice = slice(None),
    *,
    use_bundles: bool = True,
    keep: Path | None = None,
    verbose: bool = False,
    requires_python: str | None = None,
) -> Build:
    """The artifacts of the programs in `shard`, with a warning for each that is missing.

    `keep` is a folder for each job's files, and `verbose` prints commands.
    `requires_python` is the package's, where pyproject.toml does not have it. Raises
    BuildError for a plain mistake in a program, and under `strict` for any warning.
    """
    pythons = requires_python or read_requires_python(inputs.project.root)
    warnings = []
    if inputs.declared and allows_older(
        pythons
    ):  # any other program builds from source there
        warnings.append(
            f"the package supports Python {pythons}, and the loader needs 3.10. Before that, "
            'load_kernel raises an error; set requires-python = ">=3.10"'
        )
    bundled = read_bundles(inputs, warnings) if use_bundles else Bundled({}, [])
    artifacts = defaultdict(
        list, {key: list(own) for key, own in bundled.artifacts.items()}
    )
    with Toolbox(
        inputs.project, keep, verbose=verbose, captures=inputs.captures
    ) as toolbox:
        planned, left_out, notes = plan(
            inputs, inputs.programs[shard], bundled.artifacts, toolbox, warnings
        )
        results = in_parallel(lambda job: jobs.run(job, toolbox), planned)
        for job, result in zip(planned, results, strict=True):
            if isinstance(result.outcome, Packed):
                artifacts[job.program.key].append(result.outcome)
        failures = _failures(planned, results, artifacts)
        _refuse_mistakes([p for p in failures if not artifacts[p.key]], failures, toolbox)
    for program, own in failures.items():
        warnings += _explain(program, own)
        left_out[program.key] |= {target: _for_users(program, why) for target, why in own}
    warnings += _explain_late_defines(planned, results)
    notes += bundled.account_for_faulty(artifacts, warnings)
    notes += _account_for_captures(inputs, artifacts, planned, results, warnings)
    if warnings and inputs.project.settings.strict:
        raise BuildError("\n".join(["strict is on, so these are errors:", *warnings]))
    made = [result for result in results if isinstance(result.outcome, Packed)]
    cached = sum(result.was_cached for result in made)
    merged, failed = (sum(map(len, own.values())) for own in (bundled.artifacts, failures))
    vendors = {packed.artifact.vendor for own in artifacts.values() for packed in own}
    return Build(
        dict(artifacts),
        warnings,
        len(made) - cached,
        cached,
        merged,
        failed,
        notices_for(inputs, vendors),
        notes,
        left_out,
    )


def _failures(
    planned: Sequence[Job],
    results: Sequence[jobs.Result],
    artifacts: dict[str, list[Packed]],
) -> _Failures:
    failures: _Failures = defaultdict(list)
    for job, (outcome, *_) in zip(planned, results, strict=True):
        made = {packed.artifact.target for packed in artifacts[job.program.key]}
        is_replaced = isinstance(outcome, ReplacedError) and outcome.by in made
        if isinstance(outcome, NoArtifact) and not is_replaced:
            failures[job.program].append((job.target, outcome))
    return failures


def _refuse_mistakes(
    unbuilt: Iterable[SourceProgram], failures: _Failures, toolbox: Toolbox
) -> None:
    suspects = [
        program
        for program in unbuilt
        if not program.is_recorded
        and not all(isinstance(failure, ToolError) for _, failure in failures[program])
    ]
    errors = []
    # A few at a time: one mistake in a shared header may spoil thousands of programs.
    for start in range(0, len(suspects), 8):
        some = suspects[start : start + 8]
        logs = in_parallel(lambda program: plain_mistake(program, toolbox), some)
        for program, log in zip(some, logs, strict=True):
            own = (f for _, f in failures[program] if isinstance(f, CompileError))
            if log:
                failure = next(own, CompileError(log))
                errors.append(f"{program} does not compile:\n{_describe(program, failure)}")
        if errors:
            rest = len(suspects) - start - len(some) + max(len(errors) - 3, 0)
            more = f"\n...and {rest} more programs have no artifact" if rest else ""
            raise BuildError("\n".join(errors[:3]) + more)


def _explain(program: SourceProgram, failures: list[tuple[str, NoArtifact]]) -> list[str]:
    by_cause = defaultdict(list)
    for target, failure in failures:
        by_cause[str(failure)].append((target, failure))
    return [
        f"{program} has no artifact for {', '.join(target for target, _ in own)}, where "
        f"users will get a source build: {_describe(program, own[0][1])}"
        for own in by_cause.values()
    ]


def _for_users(program: SourceProgram, failure: NoArtifact) -> str:
    """One line for the index, which is shipped."""
    if isinstance(failure, ToolError):
        return "its compiler crashed, or ran out of time or space"
    lines = program.locate(str(failure)).splitlines() or [""]
    line = next((line for line in lines if "error" in line), lines[0])
    return re.sub(r"(?<![\w./-])(?:[A-Za-z]:)?[\\/][^:]*[\\/]", "", line)[:200]


def _describe(program: SourceProgram, failure: NoArtifact) -> str:
    repeat = f"\nTo repeat it: {failure.command}" if failure.command else ""
    return program.locate(str(failure)) + repeat


def _explain_late_defines(
    planned: Sequence[Job], results: Sequence[jobs.Result]
) -> list[str]:
    messages = {
        f"{job.program.names[0]} needs the late define {name} at compile time, so only "
        f"its known values are prebuilt: {job.program.locate(cause)}": None
        for job, result in zip(planned, results, strict=True)
        for name, cause in result.fixed
    }
    return list(messages)


def _account_for_captures(
    inputs: Inputs,
    artifacts: Mapping[str, Sequence[Packed]],
    planned: Sequence[Job],
    results: Sequence[jobs.Result],
    warnings: list[str],
) -> list[str]:
    """Warn of the programs that lack a capture, and give notes on the others."""
    fallbacks = defaultdict(list)
    for job, result in zip(planned, results, strict=True):
        if result.note:
            fallbacks[job.program, result.note].append(job.target)
    makers = {
        program: own
        for program in inputs.programs
        if (
            own := {
                p.artifact.from_driver
                for p in artifacts.get(program.key, ())
                if p.artifact.vendor == "nvidia"
            }
        )
    }
    used = {program for program, own in makers.items() if True in own}
    lacking = sorted(map(str, makers.keys() - used - {program for program, _ in fallbacks}))
    if lacking and inputs.project.settings.captures:
        more = f" and {len(lacking) - 10} more" * (len(lacking) > 10)
        warnings.append(
            f"no capture was used for {', '.join(lacking[:10])}{more}, so clang made the code "
            "for nvidia; run `clkernels capture` on an NVIDIA GPU, and make any bundles again"
        )
    notes = [
        f"{p} has clang's code for {', '.join(t)}: {why}"
        for (p, why), t in fallbacks.items()
    ]
    return notes + [
        f"{len(used)} of {len(makers)} programs for nvidia used a capture"
    ] * bool(makers)
