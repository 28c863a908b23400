"""What a deployer is told of a new pack."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..build.run import Build
from ..late_defines.candidates import changing_macros
from ..project.programs import SourceProgram


def summary(
    programs: Sequence[SourceProgram], built: Build, skipped: Sequence[str]
) -> Iterator[str]:
    """Its lines. `skipped` says why each program that is not among `programs` is not."""
    held = [built.artifacts[p.key] for p in programs if built.artifacts.get(p.key)]
    yield f"It holds {len(held)} of {len(programs) + len(skipped)} programs:"
    by_kind = defaultdict(list)
    for own in held:
        for artifact in (packed.artifact for packed in own):
            device = artifact.requires.identity.get("device version", "")
            by_kind[artifact.from_driver, f"{artifact.target} {device}".strip()].append(
                artifact
            )
    for (from_driver, target), artifacts in sorted(by_kind.items()):
        maker = "the vendor's compiler" if from_driver else "clang"
        yield f"  {len(artifacts)} for {target}, by {maker}"
    left_out = [
        f"{p}: {min(built.left_out.get(p.key, {}).values(), default='no target was built for it')}"
        for p in programs
        if not built.artifacts.get(p.key)
    ]
    if left_out or skipped:
        yield "These will build from source:"
        yield from (f"  {line}" for line in (*left_out, *skipped))
    if changing := changing_macros((p.text, p.options, p.late) for p in programs):
        told = ", ".join(f"{name} ({count} values)" for name, count in changing.items())
        yield f"These macros changed from program to program: {told}."
        yield f"To serve other values too, try --late-defines {','.join(changing)}"
