"""Writes the warnings and notes of a build, which say what has no code, and why."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..compilers.errors import CompileError, NoArtifact, NotTried, ToolError
from ..compilers.questions.mistakes import plain_mistake
from ..compilers.toolbox import Toolbox
from ..config import Project
from ..config.load import allows_python_before_310
from ..config.targets import Target
from ..errors import BuildError
from ..messages import Remarks
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..pyproject import read_requires_python
from . import served
from .bundles import Bundled
from .gpus import VENDOR_NAMES
from .jobs import Result
from .parallel import in_parallel
from .planning import Plan
from .refusals import REFUSED_WHILE_RECORDING, Refusal
from .store import Code

_Artifacts = Mapping[str, Sequence[Code]]  # by program key
_Failures = dict[SourceProgram, list[tuple[Target, NoArtifact]]]
_CHECKED_AT_ONCE = 8  # one mistake in a shared header may spoil thousands of programs
_MISTAKES_SHOWN = 3
_NAMES_SHOWN = 10


def refuse_mistakes(
    results: Sequence[Result], artifacts: _Artifacts, toolbox: Toolbox
) -> None:
    """Raise BuildError if a program got no code because it is invalid on every device."""
    failures = _failures(results)
    suspects = [
        program
        for program, its_failures in failures.items()
        if not (artifacts.get(program.key) or program.is_recorded)
        and not all(isinstance(failure, ToolError) for _, failure in its_failures)
    ]
    while suspects:
        batch = suspects[:_CHECKED_AT_ONCE]
        suspects = suspects[_CHECKED_AT_ONCE:]
        logs = in_parallel(lambda program: plain_mistake(program, toolbox), batch)
        errors = [
            _describe_mistake(program, failures[program], log)
            for program, log in zip(batch, logs, strict=True)
            if log
        ]
        if errors:
            message = "\n".join(errors[:_MISTAKES_SHOWN])
            if others := len(suspects) + len(errors[_MISTAKES_SHOWN:]):
                message += f"\n...and {others} more programs have no artifact"
            target, _ = failures[batch[0]][0]
            raise BuildError(message + _how_to_repeat(toolbox.project.root, target))


def _describe_mistake(
    program: SourceProgram, failures: Sequence[tuple[Target, NoArtifact]], log: str
) -> str:
    """Quote the log of a real target if there is one, and else clang's `log`."""
    logs = (str(failure) for _, failure in failures if isinstance(failure, CompileError))
    return f"{program} does not compile:\n{program.locate(next(logs, log))}"


def of_python_versions(inputs: Inputs, requires_python: str | None) -> Remarks:
    """Warn if the package declares kernels, and supports a Python that cannot load them."""
    pythons = requires_python or read_requires_python(inputs.project.root)
    if not (inputs.declared and allows_python_before_310(pythons)):
        return Remarks()
    warning = (
        f"the package supports Python {pythons}, and the loader needs 3.10. Before that, "
        'load_kernel raises an error; set requires-python = ">=3.10"'
    )
    return Remarks([warning])


def of_platform(
    project: Project, platform: str | None, useless: Collection[str]
) -> Remarks:
    """Name the project's targets that are left out of a wheel for `platform`."""
    left_out = [target for target in project.targets if target.vendor in useless]
    if not left_out:
        return Remarks()
    return Remarks(
        notes=[f"a wheel for {platform} cannot use code for {', '.join(left_out)}"]
    )


def of_failures(
    results: Sequence[Result], families: Collection[str], root: Path | None
) -> Remarks:
    """Warn of each failure. Given the project's `root`, say how to repeat it.

    By default only Intel's GPUs use SPIR-V, and an author cannot leave that target out for
    one recorded program. So that failure is only a note, if `families` also has `intel`.
    """
    warnings = []
    notes = []
    for program, failures in _failures(results).items():
        targets_by_cause: dict[tuple[type, str], list[Target]] = defaultdict(list)
        for target, failure in failures:
            targets_by_cause[type(failure), str(failure)].append(target)
        for (kind, cause), targets in targets_by_cause.items():
            if targets == ["spirv"] and program.is_recorded and "intel" in families:
                notes.append(f"{program} has no SPIR-V: {program.locate(cause)}")
                continue
            if kind is not NotTried and root:
                cause += _how_to_repeat(root, targets[0])
            warnings.append(
                f"{program} has no artifact for {', '.join(targets)}, where users will get "
                f"a source build: {program.locate(cause)}"
            )
    return Remarks(warnings, notes)


def of_refusals(refusals: Sequence[Refusal]) -> Remarks:
    """Name the programs that need no code for some targets. These are notes, not warnings."""
    targets: dict[tuple[SourceProgram, str], list[Target]] = defaultdict(list)
    for refusal in refusals:
        targets[refusal.program, refusal.cause].append(refusal.target)
    names = defaultdict(set)
    for (program, cause), its_targets in targets.items():
        names[cause, _shortened(its_targets)].add(program.names[0])
    notes = [
        f"no code is needed for {_shortened(its_names)} on {where}: {cause}"
        for (cause, where), its_names in names.items()
    ]
    return Remarks(notes=notes)


def of_vendors(
    inputs: Inputs,
    settled: Collection[str],
    planned: Plan,
    results: Sequence[Result],
    refusals: Sequence[Refusal],
) -> Remarks:
    """Warn of each vendor that the project's targets name, and that gets no code at all.

    The vendors in `settled` have code, or the wheel's platform cannot use theirs.
    """
    if inputs.project.settings.targets is None or not inputs.programs:
        return Remarks()
    named = {target.vendor for target in inputs.project.targets}
    # A missing tool and a failure have warnings of their own.
    explained = {target.vendor for _, target in planned.unserved}
    explained |= {result.job.target.vendor for result in results}
    # If the named GPUs lack a feature that the programs need, nobody is left unserved.
    explained |= {
        refusal.target.vendor
        for refusal in refusals
        if refusal.cause != REFUSED_WHILE_RECORDING
    }
    warnings = [
        f"{vendor} is among the targets, but gets no code at all: "
        + _why_no_code(vendor, inputs.programs, refusals)
        for vendor in VENDOR_NAMES
        if vendor in named and vendor not in {*settled, *explained}
    ]
    return Remarks(warnings)


def _why_no_code(
    vendor: str, programs: Sequence[SourceProgram], refusals: Sequence[Refusal]
) -> str:
    """Say why no program was compiled for a vendor, and what to do about it."""
    if any(refusal.target.vendor == vendor for refusal in refusals):
        return "the driver refused each of its programs while they were recorded"
    if any(program.is_recorded for program in programs):
        cause = f"nothing was recorded for its targets; record with --as {vendor}"
    else:
        cause = "each kernel's own `targets` leave it out; add it there"
    return f"{cause}, or name only the other targets"


def of_served_gpus(
    programs: Sequence[SourceProgram],
    artifacts: _Artifacts,
    reasons: Mapping[str, Mapping[str, str]],
) -> Remarks:
    """Show which GPUs get code for the programs. `reasons` comes from `left_out`."""
    codes = []
    for program in programs:
        its_artifacts = [code.artifact for code in artifacts.get(program.key, ())]
        codes.append(served.ProgramCode(its_artifacts, reasons.get(program.key, {})))
    return Remarks(notes=[served.table(served.rows_for(codes), len(programs))])


def of_late_defines(results: Sequence[Result]) -> Remarks:
    """Warn of each late define whose value had to be built into the code.

    An author cannot leave one recorded program out of a late define. So that gets only a
    note, if the define works in another program.
    """
    working = set()
    for result in results:
        if isinstance(result.outcome, Code) and (late := result.job.program.late):
            for number in result.outcome.artifact.requires.late:
                name, _ = late.slots[int(number)]
                working.add(name)

    warnings = []
    notes = []
    for result in results:
        program = result.job.program
        for name, cause in sorted(result.fixed.items()):
            if name in program.unread:
                continue
            message = (
                f"{program.names[0]} needs the late define {name} at compile time, so "
                f"only its known values are prebuilt: {program.locate(cause)}"
            )
            if program.is_recorded and name in working:
                notes.append(message)
            else:
                warnings.append(message)
    return Remarks(list(dict.fromkeys(warnings)), list(dict.fromkeys(notes)))


def of_faulty_code(bundled: Bundled, artifacts: _Artifacts) -> Remarks:
    """Say what became of the bundled code that an earlier release may have got wrong."""
    targets_by_case = defaultdict(set)
    for file, key, artifact in bundled.faulty:
        targets = [code.artifact.target for code in artifacts.get(key, ())]
        is_replaced = artifact.target in targets
        targets_by_case[file.name, artifact.producer, is_replaced].add(artifact.target)
    warnings = []
    notes = []
    for (name, producer, is_replaced), faulty in targets_by_case.items():
        start = (
            f"the bundle {name} has code for {', '.join(sorted(faulty))} from release "
            f"{producer}, which is known to be faulty, so that was"
        )
        if is_replaced:
            notes.append(f"{start} compiled again")
        else:
            warnings.append(f"{start} left out; make the bundle again")
    return Remarks(warnings, notes)


def of_captures(
    programs: Sequence[SourceProgram], artifacts: _Artifacts, results: Sequence[Result]
) -> Remarks:
    """Warn of the programs for NVIDIA that lack a capture, and count the others."""
    targets_by_note = defaultdict(list)
    for result in results:
        if result.note:
            targets_by_note[result.job.program, result.note].append(result.job.target)
    notes = [
        f"{program} has clang's code for {', '.join(targets)}: {note}"
        for (program, note), targets in targets_by_note.items()
    ]
    by_driver: set[SourceProgram] = set()
    by_clang: set[SourceProgram] = set()
    for program in programs:
        for artifact, _ in artifacts.get(program.key, ()):
            if artifact.vendor == "nvidia":
                (by_driver if artifact.from_driver else by_clang).add(program)
    if total := len(by_driver | by_clang):
        notes.append(f"{len(by_driver)} of {total} programs for nvidia used a capture")
    lacking = by_clang - by_driver - {program for program, _ in targets_by_note}
    if not lacking:
        return Remarks([], notes)
    warning = (
        f"no capture was used for {_shortened(lacking)}, so clang made the code for "
        "nvidia; run `clkernels capture` on an NVIDIA GPU, and make any bundles again"
    )
    return Remarks([warning], notes)


def of_counts(results: Sequence[Result], bundled: Bundled) -> Remarks:
    """Count where the artifacts came from."""
    made = [result for result in results if isinstance(result.outcome, Code)]
    cached = sum(result.was_cached for result in made)
    merged = sum(map(len, bundled.artifacts.values()))
    counts = f"{len(made) - cached} compiled, {cached} cached, {merged} from bundles"
    if failed := len(results) - len(made):
        counts += f", {failed} failed"
    return Remarks(notes=[counts])


def left_out(
    planned: Plan, results: Sequence[Result], refusals: Sequence[Refusal]
) -> dict[str, dict[str, str]]:
    """Say for the index why a target has no code: by program key, then by target."""
    reasons: dict[str, dict[str, str]] = defaultdict(dict)
    for program, target in planned.unserved:
        reasons[program.key][target] = "the build had no compiler for it"
    for program, failures in _failures(results).items():
        for target, failure in failures:
            reasons[program.key][target] = _one_line(program, failure)
    for program, target, cause, failure in refusals:
        details = _one_line(program, failure)
        reasons[program.key][target] = f"{served.CANNOT_RUN}{cause} ({details})"
    return dict(reasons)


def _shortened(items: Collection[object]) -> str:
    """Join the first few of some names, and count the others."""
    names = ", ".join(sorted(map(str, items))[:_NAMES_SHOWN])
    if len(items) > _NAMES_SHOWN:
        names += f" and {len(items) - _NAMES_SHOWN} more"
    return names


def _failures(results: Sequence[Result]) -> _Failures:
    failures: _Failures = defaultdict(list)
    for job, outcome, *_ in results:
        if isinstance(outcome, NoArtifact):
            failures[job.program].append((job.target, outcome))
    return failures


def _one_line(program: SourceProgram, failure: NoArtifact) -> str:
    """Shorten a failure for the index. That is shipped, so this removes any folder."""
    if isinstance(failure, ToolError):
        return "its compiler crashed, or ran out of time or space"
    lines = program.locate(str(failure)).splitlines() or [""]
    line = next((line for line in lines if "error" in line), lines[0])
    return re.sub(r"(?<![\w./-])(?:[A-Za-z]:)?[\\/][^:]*[\\/]", "", line)[:200]


def _how_to_repeat(root: Path, target: Target) -> str:
    """Return a shell command that fails in the same way, and keeps the compilers' files."""
    name = "host" if target.vendor == "host" else target
    # Not `sys.executable`, since an isolated build deletes its Python afterwards.
    command = ["clkernels", "build", str(root)]
    command += ["--targets", name, "--keep", "kept", "--bundle", "kept/bundle.zip"]
    return f"\nTo repeat it: CLKERNELS_STRICT=1 {shlex.join(command)}"
