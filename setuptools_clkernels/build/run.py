"""Compiles a project's programs for its targets, in parallel, and sums up the outcome."""

from __future__ import annotations

import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..compilers.base import CompileError, NoArtifact, NotTried, ToolError
from ..compilers.questions.mistakes import plain_mistake
from ..compilers.toolbox import Toolbox
from ..config.load import allows_older
from ..config.targets import Target
from ..errors import BuildError
from ..messages import say, warn
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..pyproject import read_requires_python
from . import jobs
from .bundles import Bundled, read_bundles
from .embed import notices_for
from .jobs import Job, plan
from .parallel import in_parallel
from .store import Packed

_Failures = dict[SourceProgram, list[tuple[Target, NoArtifact]]]


@dataclass
class Build:
    """The outcome of a build."""

    artifacts: dict[str, list[Packed]]  # by program key
    # By program key: each target that has no artifact, and why. It names no folder.
    left_out: dict[str, dict[str, str]]
    warnings: list[str]
    notes: list[str]
    notices: Sequence[Path] = ()  # of the code of others in it

    @property
    def vendors(self) -> set[str]:
        return {
            packed.artifact.vendor for made in self.artifacts.values() for packed in made
        }

    def report(self) -> None:
        for warning in self.warnings:
            warn(warning)
        for note in self.notes:
            say(note)


def build(
    inputs: Inputs,
    shard: slice = slice(None),
    *,
    use_bundles: bool = True,
    keep: Path | None = None,
    verbose: bool = False,
    requires_python: str | None = None,
) -> Build:
    """Compile the programs in `shard`, with a warning for each artifact that is missing.

    `keep` is a folder for each job's files, and `verbose` prints commands.
    `requires_python` is the package's, where pyproject.toml does not have it. Raises
    BuildError for a plain mistake in a program, and under `strict` for any warning.
    """
    root = inputs.project.root
    pythons = requires_python or read_requires_python(root)
    warnings = list(inputs.warnings)
    # A program that is not declared builds from source on an older Python.
    if inputs.declared and allows_older(pythons):
        warnings.append(
            f"the package supports Python {pythons}, and the loader needs 3.10. Before that, "
            'load_kernel raises an error; set requires-python = ">=3.10"'
        )
    bundled = read_bundles(inputs, warnings) if use_bundles else Bundled({}, [])
    artifacts = defaultdict(list, {key: [*made] for key, made in bundled.artifacts.items()})
    failures: _Failures = defaultdict(list)
    with Toolbox(
        inputs.project, keep, verbose=verbose, captures=inputs.captures
    ) as toolbox:
        programs = inputs.programs[shard]
        planned, left_out, notes = plan(
            inputs, programs, bundled.artifacts, toolbox, warnings
        )
        results = in_parallel(lambda job: jobs.run(job, toolbox), planned)
        for job, (outcome, *_) in zip(planned, results, strict=True):
            if isinstance(outcome, Packed):
                artifacts[job.program.key].append(outcome)
            else:
                failures[job.program].append((job.target, outcome))
                left_out[job.program.key][job.target] = _for_users(job.program, outcome)
        _refuse_mistakes([p for p in failures if not artifacts[p.key]], failures, toolbox)
    warnings += _explain(failures, None if keep else root)
    warnings += _explain_late_defines(planned, results)
    notes += bundled.account_for_faulty(artifacts, warnings)
    if inputs.project.settings.captures:
        notes += _account_for_captures(inputs, artifacts, planned, results, warnings)
    inputs.project.fail_if_strict(warnings)
    built = Build(dict(artifacts), left_out, warnings, [*notes, _counts(results, bundled)])
    built.notices = notices_for(inputs, built.vendors)
    return built


def _counts(results: Sequence[jobs.Result], bundled: Bundled) -> str:
    made = [result for result in results if isinstance(result.outcome, Packed)]
    cached, failed = sum(result.was_cached for result in made), len(results) - len(made)
    merged = sum(map(len, bundled.artifacts.values()))
    counts = f"{len(made) - cached} compiled, {cached} cached, {merged} from bundles"
    return f"{counts}, {failed} failed" if failed else counts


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
            refusals = (f for _, f in failures[program] if isinstance(f, CompileError))
            if log:
                failure = next(refusals, CompileError(log))
                errors.append(
                    f"{program} does not compile:\n{program.locate(str(failure))}"
                )
        if errors:
            rest = len(suspects) - start - len(some) + max(len(errors) - 3, 0)
            more = f"\n...and {rest} more programs have no artifact" if rest else ""
            repeat = _how_to_repeat(toolbox.project.root, failures[some[0]][0][0])
            raise BuildError("\n".join(errors[:3]) + more + repeat)


def _explain(failures: _Failures, root: Path | None) -> Iterator[str]:
    """Yield a warning for each cause. With the project's `root`, it says how to repeat that."""
    for program, outcomes in failures.items():
        by_cause: dict[tuple[type, str], list[Target]] = defaultdict(list)
        for target, failure in outcomes:
            by_cause[type(failure), str(failure)].append(target)
        for (kind, cause), targets in by_cause.items():
            if kind is not NotTried and root and (root / "pyproject.toml").exists():
                cause += _how_to_repeat(root, targets[0])
            yield (
                f"{program} has no artifact for {', '.join(targets)}, where users will get "
                f"a source build: {program.locate(cause)}"
            )


def _for_users(program: SourceProgram, failure: NoArtifact) -> str:
    """Put a failure into one line for the index, which is shipped and so names no folder."""
    if isinstance(failure, ToolError):
        return "its compiler crashed, or ran out of time or space"
    lines = program.locate(str(failure)).splitlines() or [""]
    line = next((line for line in lines if "error" in line), lines[0])
    return re.sub(r"(?<![\w./-])(?:[A-Za-z]:)?[\\/][^:]*[\\/]", "", line)[:200]


def _how_to_repeat(root: Path, target: Target) -> str:
    """Give a shell's command that fails in the same way, and keeps the compilers' files."""
    command = [sys.executable, "-m", __name__.partition(".")[0], "build", str(root)]
    name = "host" if target.vendor == "host" else target
    command += ["--targets", name, "--keep", "kept", "--bundle", "kept/bundle.zip"]
    return f"\nTo repeat it: CLKERNELS_STRICT=1 {shlex.join(command)}"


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
    by_driver: set[SourceProgram] = set()
    by_clang: set[SourceProgram] = set()
    for program in inputs.programs:
        for artifact, _ in artifacts.get(program.key, ()):
            if artifact.vendor == "nvidia":
                (by_driver if artifact.from_driver else by_clang).add(program)
    lacking = by_clang - by_driver - {program for program, _ in fallbacks}
    if names := sorted(map(str, lacking)):
        more = f" and {len(names) - 10} more" if len(names) > 10 else ""
        warnings.append(
            f"no capture was used for {', '.join(names[:10])}{more}, so clang made the code "
            "for nvidia; run `clkernels capture` on an NVIDIA GPU, and make any bundles again"
        )
    notes = [
        f"{program} has clang's code for {', '.join(targets)}: {why}"
        for (program, why), targets in fallbacks.items()
    ]
    if total := len(by_driver | by_clang):
        notes.append(f"{len(by_driver)} of {total} programs for nvidia used a capture")
    return notes
