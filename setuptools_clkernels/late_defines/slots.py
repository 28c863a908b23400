"""Finds where a program sets its late defines, and chooses which of them stay open."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..runtime.expansion import includes
from ..runtime.late import Slot, define_line_pattern, value_of
from ..runtime.options import Options
from ..runtime.source import FindHeader, SourceFile

PLACEHOLDER = "__clkernels_late_"  # and the slot's number
FUNCTION = "__clkernels_value_"  # and the type, and the slot's number

# Under these, a literal with no suffix may be a float.
_NARROWING_FLAGS = ("-cl-single-precision-constant", "-cl-std=CL1.1")

Names = tuple[str, ...]

_DEFINED = re.compile(r"#[ \t]*define[ \t]+(\w+)[ \t]+[-+(]*[\d.]")


class Blanked(NamedTuple):
    """A program with placeholders in its slots."""

    text: str
    options: Options
    slots: list[Slot]


def blank_out(text: str, options: Options, names: Collection[str]) -> Blanked:
    """Put a placeholder wherever the options, or a line of `text`, set one of `names`."""
    slots: list[Slot] = []

    def placeholder(name: str, literal: str) -> str:
        slots.append((name, literal))
        return f"{PLACEHOLDER}{len(slots) - 1}"

    def blank_line(line: re.Match[str]) -> str:
        return f"#define {line[1]} {placeholder(line[1], line[2])} "

    defines = tuple(
        (name, placeholder(name, value) if name in names else value)
        for name, value in options.defines
    )
    if present := [name for name in names if name in text]:
        text = re.sub(define_line_pattern(present), blank_line, text)
    return Blanked(text, options._replace(defines=defines), slots)


@dataclass(frozen=True)
class LateDefines:
    names: tuple[str, ...]  # all that were asked for, set here or not
    written: str  # the program's text as its author wrote it
    text: str  # expanded, with placeholders
    options: Options  # with placeholders
    slots: Sequence[Slot]

    def type_of(self, literal: str) -> str | None:
        """Name a literal's type, or return None if it is no literal of a definite type."""
        value = value_of(literal)
        is_open = any(flag in _NARROWING_FLAGS for flag in self.options.flags)
        return None if not value or (is_open and value.type == "double") else value.type

    def template(self, names: Collection[str]) -> tuple[str, Options, dict[str, str]]:
        """Return the text and options with calls for `names`, and the types of those by slot."""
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
    """Find a program's late defines, or return None if it sets none of `names`."""
    joined = includes.join(sources)
    blanked = blank_out(joined, options, names)
    if not blanked.slots:
        return None
    if blanked.text != joined or expansion.computed_includes:
        lines = iter(blanked.text.split("\n"))
        blank = [
            SourceFile(path, "\n".join(next(lines) for _ in text.split("\n")))
            for path, text in sources
        ]
        expansion = includes.expand(blank, blanked.options, find_header)
    return LateDefines(tuple(names), joined, expansion.text, blanked.options, blanked.slots)


def unset(names: Iterable[str], of_programs: Iterable[LateDefines | None]) -> str | None:
    """Name, in a complaint, those of `names` that none of the programs sets."""
    known = {name for late in of_programs if late for name, _ in late.slots}
    if not (missing := [name for name in names if name not in known]):
        return None
    return (
        f"late-defines names {', '.join(missing)}, which no program sets by -D, by "
        "`defines` or by a line `#define NAME number` outside its headers"
    )


def open_names(
    late: LateDefines, failure: Callable[[Names], Exception | None]
) -> tuple[Names, dict[str, str]]:
    """Return as many names as can stay open, and why each other one cannot.

    `failure` says what is wrong with leaving some open. It may be asked the same twice.
    """
    fixed = {n: f"{v} is no plain literal" for n, v in late.slots if not late.type_of(v)}
    names = tuple(sorted({name for name, value in late.slots if late.type_of(value)}))
    if not names or not (together := failure(names)):
        return names, fixed
    if failure(()):
        return (), {}  # the fault is not theirs
    alone = {name: failure((name,)) for name in names}
    rest = tuple(name for name in names if not alone[name])
    rest = () if failure(rest) else rest
    causes = {name: str(alone[name] or together) for name in names if name not in rest}
    return rest, fixed | {name: cause.partition("\n")[0] for name, cause in causes.items()}


def changing_macros(
    programs: Iterable[tuple[str, Options, LateDefines | None]],
) -> dict[str, int]:
    """Count the values of each macro whose number alone tells programs apart.

    A program is its text, its options and the late defines that it has already.
    """
    values: dict[tuple[str, object, int, str], set[str]] = defaultdict(set)
    for text, options, late in programs:
        numbers = [name for name, value in options.defines if value_of(value)]
        blanked = blank_out(text, options, {*numbers, *_DEFINED.findall(text)})
        key = blanked.text.rstrip(), blanked.options
        for slot, (name, literal) in enumerate(blanked.slots):
            if not (late and name in late.names) and (value := value_of(literal)):
                values[name, key, slot, value.type].add(literal)
    most: Counter[str] = Counter()
    for (name, *_), literals in values.items():
        most[name] = max(most[name], len(literals))
    return {name: count for name, count in sorted(most.items()) if count > 1}
