"""A program's late defines, and the templates in which they have no value yet."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..runtime.source import includes
from ..runtime.source.identity import content_key
from ..runtime.source.late import PLACEHOLDER, Slot, shape_of, value_of
from ..runtime.source.options import Options
from ..runtime.source.sources import FindHeader, SourceFile
from ..runtime.source.trails import Trail

FUNCTION = "__clkernels_value_"  # and the type, and the slot's number

# Under these, a literal with no suffix may be a float.
_NARROWING_FLAGS = ("-cl-single-precision-constant", "-cl-std=CL1.1")


@dataclass(frozen=True)
class LateDefines:
    names: tuple[str, ...]  # all that were asked for, set here or not
    key: str  # the lookup key of the program's shape
    text: str  # expanded, with placeholders
    options: Options  # with placeholders
    slots: Sequence[Slot]
    trail: Trail

    def type_of(self, literal: str) -> str | None:
        """None for a value that is no literal of a definite type."""
        value = value_of(literal)
        is_open = any(flag in _NARROWING_FLAGS for flag in self.options.flags)
        return None if not value or (is_open and value.type == "double") else value.type

    def template(self, names: Collection[str]) -> tuple[str, Options, dict[str, str]]:
        """The text and options with calls for `names`, and the types of those by slot."""
        types = {
            str(number): kind
            for number, (name, literal) in enumerate(self.slots)
            if name in names and (kind := self.type_of(literal))
        }

        def fill(placeholder: re.Match[str]) -> str:
            number = placeholder[1]
            if number in types:
                return f"({FUNCTION}{types[number]}_{number}())"
            return self.slots[int(number)][1]

        def filled(text: str) -> str:
            return re.sub(rf"{PLACEHOLDER}(\d+)", fill, text)

        defines = tuple((name, filled(value)) for name, value in self.options.defines)
        return filled(self.text), self.options._replace(defines=defines), types


def find(
    sources: Sequence[SourceFile],
    options: Options,
    expansion: includes.Expansion,
    find_header: FindHeader,
    names: Sequence[str],
) -> LateDefines | None:
    """None if the program sets none of `names`."""
    joined = includes.join(sources)
    shape = shape_of(joined, options, names)
    if not shape.slots:
        return None
    trail = expansion.trail
    if shape.text != joined or expansion.has_computed_include:
        lines = iter(shape.text.split("\n"))
        blank = [
            SourceFile(path, "\n".join(next(lines) for _ in text.split("\n")))
            for path, text in sources
        ]
        expansion = includes.expand(blank, shape.options, find_header)
    key = content_key(shape.text, shape.options)
    return LateDefines(tuple(names), key, expansion.text, shape.options, shape.slots, trail)


def unset(names: Iterable[str], found: Iterable[LateDefines | None]) -> str | None:
    """The complaint about those of `names` that none of the programs sets."""
    known = {name for late in found if late for name, _ in late.slots}
    if not (missing := [name for name in names if name not in known]):
        return None
    return (
        f"late-defines names {', '.join(missing)}, which no program sets by -D, by "
        "`defines` or by a line `#define NAME number` outside its headers"
    )
