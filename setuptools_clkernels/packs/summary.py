"""What a deployer is told of a new pack."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..build.run import Build
from ..project.programs import SourceProgram
from ..runtime.source.identity import content_key
from ..runtime.source.late import shape_of, value_of

_DEFINED = re.compile(r"#[ \t]*define[ \t]+(\w+)[ \t]+[-+(]*[\d.]")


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
        f"{p}: {built.causes.get(p.key, 'no target was built for it')}"
        for p in programs
        if not built.artifacts.get(p.key)
    ]
    if left_out or skipped:
        yield "These will build from source:"
        yield from (f"  {line}" for line in (*left_out, *skipped))
    if changing := changing_macros(programs):
        told = ", ".join(f"{name} ({count} values)" for name, count in changing.items())
        yield f"These macros changed from program to program: {told}."
        yield f"To serve other values too, try --late-defines {','.join(changing)}"


def changing_macros(programs: Sequence[SourceProgram]) -> dict[str, int]:
    """The macros whose numbers alone tell programs apart, with the count of their values."""
    values: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for program in programs:
        numbers = [name for name, value in program.options.defines if value_of(value)]
        shape = shape_of(
            program.text, program.options, {*numbers, *_DEFINED.findall(program.text)}
        )
        key, asked = (
            content_key(shape.text, shape.options),
            program.late.names if program.late else (),
        )
        for slot, (name, literal) in enumerate(shape.slots):
            if name not in asked and (value := value_of(literal)):
                values[name, key, json.dumps([slot, value.type])].add(literal)
    most: Counter[str] = Counter()
    for (name, *_), own in values.items():
        most[name] = max(most[name], len(own))
    return {name: count for name, count in sorted(most.items()) if count > 1}
