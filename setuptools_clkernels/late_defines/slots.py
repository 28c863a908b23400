"""A program's late defines, and the templates in which they have no value yet."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..runtime.expansion import includes
from ..runtime.late import PLACEHOLDER, Slot, blank_out, value_of
from ..runtime.options import Options
from ..runtime.source import FindHeader, HeaderSearches, SourceFile, content_key

FUNCTION = "__clkernels_value_"  # and the type, and the slot's number

# Under these, a literal with no suffix may be a float.
_NARROWING_FLAGS = ("-cl-single-precision-constant", "-cl-std=CL1.1")


@dataclass(frozen=True)
class LateDefines:
    names: tuple[str, ...]  # all that were asked for, set here or not
    written: str  # the program's text as its author wrote it
    key: str  # under which the index lists it, whatever the values
    text: str  # expanded, with placeholders
    options: Options  # with placeholders
    slots: Sequence[Slot]
    searches: HeaderSearches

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
    blanked = blank_out(joined, options, names)
    if not blanked.slots:
        return None
    searches = expansion.searches
    if blanked.text != joined or expansion.computed_includes:
        lines = iter(blanked.text.split("\n"))
        blank = [
            SourceFile(path, "\n".join(next(lines) for _ in text.split("\n")))
            for path, text in sources
        ]
        expansion = includes.expand(blank, blanked.options, find_header)
    key = content_key(blanked.text, blanked.options)
    return LateDefines(
        tuple(names), joined, key, expansion.text, blanked.options, blanked.slots, searches
    )


def unset(names: Iterable[str], found: Iterable[LateDefines | None]) -> str | None:
    """The complaint about those of `names` that none of the programs sets."""
    known = {name for late in found if late for name, _ in late.slots}
    if not (missing := [name for name in names if name not in known]):
        return None
    return (
        f"late-defines names {', '.join(missing)}, which no program sets by -D, by "
        "`defines` or by a line `#define NAME number` outside its headers"
    )
