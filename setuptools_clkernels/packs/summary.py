"""Reports which programs a new pack contains, and which it lacks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ..build.pipeline import Build
from ..build.recorded import late_define_advice


def summary(built: Build, skipped: Sequence[str]) -> Iterator[str]:
    """Yield the lines of a report on which programs a new pack contains, and which it lacks."""
    left_out = _describe_left_out(built)
    prebuilt_count = len(built.programs) - len(left_out)
    total_count = len(built.programs) + len(skipped)
    yield f"It holds {prebuilt_count} of {total_count} programs:"
    for kind, count in sorted(_count_artifacts(built).items()):
        yield f"  {count} for {kind}"
    if left_out or skipped:
        yield "These will build from source:"
        for line in (*left_out, *skipped):
            yield f"  {line}"
    yield from late_define_advice(built)


def _count_artifacts(built: Build) -> Counter[str]:
    """Count the artifacts of each kind, such as "nvidia:sm_90, by clang"."""
    counts: Counter[str] = Counter()
    for program in built.programs:
        for artifact, _ in built.artifacts.get(program.key, ()):
            device_version = artifact.requires.identity.get("device version", "")
            target = f"{artifact.target} {device_version}".strip()
            compiler = "the vendor's compiler" if artifact.from_driver else "clang"
            counts[f"{target}, by {compiler}"] += 1
    return counts


def _describe_left_out(built: Build) -> list[str]:
    """Return a line with the name and one reason for each program that has no artifact."""
    lines = []
    for program in built.programs:
        if not built.artifacts.get(program.key):
            reasons = built.left_out.get(program.key, {}).values()
            reason = min(reasons, default="no target was built for it")
            lines.append(f"{program}: {reason}")
    return lines
