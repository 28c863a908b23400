"""Finds where a program sets its late defines, and chooses which of them stay open.

A *slot* is one place that sets a late define: a `-D` option or a `#define` line. A late
define is *open* if the code is compiled without its value, so that the loader can set it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..runtime.digests import text_digest
from ..runtime.expansion import includes
from ..runtime.late import DEFINE_LINE, Slot, value_of
from ..runtime.options import Options
from ..runtime.source import FindHeader, SourceFile

PLACEHOLDER = "__clkernels_late_"  # followed by the slot's number
FUNCTION = "__clkernels_value_"  # followed by the slot's type and number

_ANY_PLACEHOLDER = re.compile(rf"{PLACEHOLDER}(\d+)")
# A `#define` line whose value starts like a number. The group is the macro's name.
_NUMERIC_DEFINE = re.compile(r"#[ \t]*define[ \t]+(\w+)[ \t]+[-+(]*[\d.]")
# With these options, a literal such as 1.0 may be a float instead of a double.
_NARROWING_FLAGS = ("-cl-single-precision-constant", "-cl-std=CL1.1")

Names = tuple[str, ...]


class Blanked(NamedTuple):
    """A program in which placeholders have replaced the values of the late defines."""

    text: str
    options: Options
    slots: list[Slot]  # the names and values that were replaced


class Template(NamedTuple):
    """A program in which function calls have replaced the values of the open late defines."""

    text: str
    options: Options
    types: dict[str, str]  # the C type of each open slot, by the slot's number


class OpenNames(NamedTuple):
    """The decision on which of a program's late defines stay open."""

    open: Names
    fixed: dict[str, str]  # the reason for each late define whose value is compiled in


def function_name(slot: str, c_type: str) -> str:
    """Return the name of the function that gives the value of the slot with this number."""
    return f"{FUNCTION}{c_type}_{slot}"


def blank_out(text: str, options: Options, names: Collection[str]) -> Blanked:
    """Replace the values of the macros `names` with placeholders, in the options and the text."""
    slots: list[Slot] = []

    def new_placeholder(name: str, literal: str) -> str:
        number = len(slots)
        slots.append((name, literal))
        return f"{PLACEHOLDER}{number}"

    def blank_line(line: re.Match[str]) -> str:
        name, literal = line.groups()
        if name not in names:
            return line[0]
        return f"#define {name} {new_placeholder(name, literal)} "

    defines = []
    for name, value in options.defines:
        if name in names:
            value = new_placeholder(name, value)
        defines.append((name, value))
    if names:
        text = re.sub(DEFINE_LINE, blank_line, text)
    return Blanked(text, options._replace(defines=tuple(defines)), slots)


@dataclass(frozen=True)
class LateDefines:
    """The late defines of one program, and the program with placeholders for their values."""

    names: Names  # all configured late defines, even those that this program does not set
    written: str  # the program's text as its author wrote it
    text: str  # the text with its headers written in, and with placeholders
    options: Options  # with placeholders
    slots: Sequence[Slot]

    def type_of(self, literal: str) -> str | None:
        """Return the C type of a number, or None if it is no literal or its type is uncertain."""
        value = value_of(literal)
        if value is None:
            return None
        may_narrow = any(flag in _NARROWING_FLAGS for flag in self.options.flags)
        if may_narrow and value.type == "double":
            return None
        return value.type

    def template(self, names: Collection[str]) -> Template:
        """Return the program with a function call for each of the late defines `names`.

        All other late defines get their original values back.
        """
        types = {}
        for number, (name, literal) in enumerate(self.slots):
            if name in names and (c_type := self.type_of(literal)):
                types[str(number)] = c_type

        def fill(placeholder: re.Match[str]) -> str:
            number = placeholder[1]
            if number in types:
                return f"({function_name(number, types[number])}())"
            _name, literal = self.slots[int(number)]
            return literal

        text = _ANY_PLACEHOLDER.sub(fill, self.text)
        defines = tuple(
            (name, _ANY_PLACEHOLDER.sub(fill, value))
            for name, value in self.options.defines
        )
        return Template(text, self.options._replace(defines=defines), types)


def find(
    sources: Sequence[SourceFile],
    options: Options,
    expansion: includes.Expansion,
    find_header: FindHeader,
    names: Sequence[str],
) -> LateDefines | None:
    """Find where a program sets the late defines `names`. Return None if it sets none of them.

    `expansion` is the program with its headers written in.
    """
    written = includes.join(sources)
    blanked = blank_out(written, options, names)
    if not blanked.slots:
        return None
    if blanked.text != written or expansion.computed_includes:
        blank_sources = _split_into_files(blanked.text, sources)
        expansion = includes.expand(blank_sources, blanked.options, find_header)
    return LateDefines(
        tuple(names), written, expansion.text, blanked.options, blanked.slots
    )


def _split_into_files(joined: str, originals: Sequence[SourceFile]) -> list[SourceFile]:
    """Split a text into files that have the paths and the line counts of `originals`."""
    lines = joined.split("\n")
    files = []
    start = 0
    for path, text in originals:
        end = start + len(text.split("\n"))
        files.append(SourceFile(path, "\n".join(lines[start:end])))
        start = end
    return files


def unset(names: Iterable[str], of_programs: Iterable[LateDefines | None]) -> str | None:
    """Return a message that lists the late defines that no program sets, or None if all are set."""
    set_names: set[str] = set()
    for late in of_programs:
        if late:
            set_names.update(name for name, _ in late.slots)
    missing = [name for name in names if name not in set_names]
    if not missing:
        return None
    return (
        f"late-defines names {', '.join(missing)}, which no program sets by -D, by "
        "`defines` or by a line `#define NAME number` outside its headers"
    )


def open_names(
    late: LateDefines, failure: Callable[[Names], Exception | None]
) -> OpenNames:
    """Choose as many late defines as possible to stay open, and give reasons for the others.

    `failure(names)` returns the error from compiling with `names` open, or None if that
    works. It may be called twice with the same names, so the caller should cache it.
    """
    fixed = {}
    with_literals = set()
    for name, value in late.slots:
        if late.type_of(value):
            with_literals.add(name)
        else:
            fixed[name] = f"{value} is not a plain literal"
    candidates = tuple(sorted(with_literals))
    error_with_all = failure(candidates) if candidates else None
    if not error_with_all:
        return OpenNames(candidates, fixed)
    if failure(()):
        # The program fails even with no late define open, so they are not the cause.
        return OpenNames((), {})
    error_alone = {name: failure((name,)) for name in candidates}
    chosen = tuple(name for name in candidates if not error_alone[name])
    if failure(chosen):
        chosen = ()
    for name in candidates:
        if name not in chosen:
            error = error_alone[name] or error_with_all
            fixed[name] = str(error).partition("\n")[0]
    return OpenNames(chosen, fixed)


class _SlotInSimilarPrograms(NamedTuple):
    """One slot in a group of programs that differ only in the numbers of their macros."""

    group: str  # the digest of their text and options, without those numbers
    number: int
    name: str
    c_type: str


def changing_macros(
    programs: Iterable[tuple[str, Options, LateDefines | None]],
) -> dict[str, int]:
    """Find the macros that would be useful as late defines, and count the values of each.

    Such a macro has different numbers in programs that differ only in their macros' numbers.
    Each program is given as its text, its options and the late defines that it already has.
    """
    literals_by_slot: dict[_SlotInSimilarPrograms, set[str]] = defaultdict(set)
    for text, options, late in programs:
        already_late = late.names if late else ()
        blanked = blank_out(text, options, _numeric_macros(text, options))
        group = text_digest(f"{blanked.options.signature}\n{blanked.text.rstrip()}")
        for number, (name, literal) in enumerate(blanked.slots):
            value = value_of(literal)
            if value and name not in already_late:
                slot = _SlotInSimilarPrograms(group, number, name, value.type)
                literals_by_slot[slot].add(literal)
    counts: Counter[str] = Counter()
    for slot, literals in literals_by_slot.items():
        counts[slot.name] = max(counts[slot.name], len(literals))
    return {name: count for name, count in sorted(counts.items()) if count > 1}


def _numeric_macros(text: str, options: Options) -> set[str]:
    """Return the names of the macros that the options or the text define as numbers."""
    in_options = [name for name, value in options.defines if value_of(value)]
    return {*in_options, *_NUMERIC_DEFINE.findall(text)}
