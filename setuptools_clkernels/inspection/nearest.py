"""Finds the prebuilt program that is most like a miss, and says what differs and what to do.

The search takes a time that does not grow with the package.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from ..project.names import kernel_names
from ..runtime.late import value_of
from ..runtime.options import Options
from ..runtime.store import Index, StoredProgram

_LEAST_LIKENESS = 0.6
_MOST_HOLDERS = 32  # of one trait that are looked at; a common trait tells little
_MOST_COMPARED = 8

_DEFINE = re.compile(r"#\s*define\s+(\w+)\s+(\S+)\s*(?:/[/*].*)?")
_SHOWN = 3  # lines


class _Text(NamedTuple):
    kernel: str  # with no numbers in it
    lines: list[str]
    pairs: frozenset[tuple[str, str]]  # of neighbouring words in a line, with no numbers
    words: int  # a hash of all of them, in any order

    @classmethod
    def of(cls, text: str, options: Options) -> _Text:
        lines = lines_of(text)
        words = [re.findall(r"\w+", without_numbers(line)) for line in lines]
        pairs = frozenset(pair for line in words for pair in pairwise(["", *line]))
        kernel = without_numbers(kernel_names(text, options)[0])
        return cls(kernel, lines, pairs, hash(tuple(sorted(chain(*words)))))

    def traits(self, options: Options) -> list[object]:
        whole = hash(frozenset(self.lines)), self.words
        return [*whole, *self.lines, *options.defines, *options.flags, "any"]


class _Finder:
    """Finds the programs that share a rare trait with a miss."""

    def __init__(self) -> None:
        self._holders: dict[object, list[int]] = defaultdict(list)

    def add(self, number: int, traits: Iterable[object]) -> None:
        for trait in set(traits):
            self._holders[trait].append(number)

    def likeliest(self, traits: Collection[object]) -> list[int]:
        votes: dict[int, float] = defaultdict(float)
        for holders in (self._holders.get(trait, []) for trait in dict.fromkeys(traits)):
            for number in holders[:_MOST_HOLDERS]:
                votes[number] += 1 / len(holders)
        return sorted(votes, key=lambda number: -votes[number])[:_MOST_COMPARED]


class Nearest:
    def __init__(self, index: Index) -> None:
        self.index = index

    @cached_property
    def _programs(self) -> list[tuple[StoredProgram, _Text]]:
        texts: dict[str, _Text] = {}  # the variants of a matrix share one
        records = list(self.index.programs())
        for record in records:
            if record.text not in texts:
                texts[record.text] = _Text.of(
                    self.index.read_text(record.text), record.options
                )
        return [(record, texts[record.text]) for record in records]

    @cached_property
    def _by_kernel(self) -> dict[str, _Finder]:
        """Group the programs by their first kernel.

        Programs with other kernels are not near, however much text they share.
        """
        finders: dict[str, _Finder] = defaultdict(_Finder)
        for number, (record, text) in enumerate(self._programs):
            finders[text.kernel].add(number, text.traits(record.options))
        return finders

    def explain(self, text: str, main_text: str, options: Options, remedy: Remedy) -> str:
        """Say how a program differs from the nearest prebuilt one, and how to fix that.

        `text` has the program's headers written in, and `main_text` does not.
        """
        missed = _Text.of(text, options)
        lines = set(missed.lines)

        def likeness(program: tuple[StoredProgram, _Text]) -> tuple[float, int]:
            record, text = program
            shared = len(missed.pairs & text.pairs) / max(len(missed.pairs | text.pairs), 1)
            changes = len(lines ^ set(text.lines)) + len(
                option_changes(record.options, options)
            )
            return 1 if missed.words == text.words else shared, -changes

        numbers = self._by_kernel[missed.kernel].likeliest(missed.traits(options))
        best = max((self._programs[n] for n in numbers), key=likeness, default=None)
        if best is None or likeness(best)[0] < _LEAST_LIKENESS:
            return f"nothing like it is prebuilt; {remedy.text}"
        record, known = best
        return describe_texts(record, known.lines, missed.lines, options, main_text, remedy)


class Remedy(NamedTuple):
    text: str  # what mends any difference
    may_be_late: bool  # the device's target takes late defines


def lines_of(text: str) -> list[str]:
    """List a text's lines, without blank ones and those that writing in headers adds."""
    lines = map(str.strip, text.split("\n"))
    return [line for line in lines if line and not line.startswith("#line ")]


def without_numbers(text: str) -> str:
    return re.sub(r"\d[\d.]*", "0", text)


def describe_texts(
    record: StoredProgram,
    known: Sequence[str],
    lines: Sequence[str],
    options: Options,
    main_text: str,
    remedy: Remedy,
) -> str:
    """Say how a program with `lines` differs from `record`, which has the lines `known`.

    `main_text` is the program's text without its headers.
    """
    removed, added = _lacking(known, lines), _lacking(lines, known)
    old, new = _defines(removed), _defines(added)
    changes = {name: (old[name], new[name]) for name in old if name in new}
    removed, added = (
        [line for line in side if not _defines([line]).keys() & changes]
        for side in (removed, added)
    )
    changes |= option_changes(record.options, options)
    if changes and not (removed or added):
        if not new.keys() <= _defines(lines_of(main_text)).keys():  # a header sets one
            remedy = remedy._replace(may_be_late=False)
        return _sentence(record.names[0], changes, _advice(record, changes, remedy))
    cause, advice = "its text differs", remedy.text
    if known == lines:
        cause = "it differs only in blank space, or in how it includes its headers"
    elif sorted(known) == sorted(lines):
        cause = "it has the same lines in another order, as when code iterates over a set"
        advice = "sort what the text is made from, and record again"
    elif sorted(_words(removed)) == sorted(_words(added)) and removed:
        cause = "it has the same words in another order, as when code iterates over a set"
        advice = "sort what the text is made from, and record again"
    elif without_numbers("\n".join(known)) == without_numbers("\n".join(lines)):
        cause = (
            f"sizes are written into its text: {len(added)} lines differ in numbers alone"
        )
        late = " or late defines" if remedy.may_be_late else ""
        advice = f"pass them as arguments{late}, or {advice}"
    told = "".join(f"{change}, and " for change in _phrases(changes))
    shown = (
        f"\n  {sign} {line:.100}"
        for sign, side in (("-", removed), ("+", added))
        for line in side[:_SHOWN]
    )
    sentence = f"the nearest prebuilt program is {record.names[0]}: {told}{cause}; {advice}"
    return sentence + "".join(shown)


def _advice(
    record: StoredProgram, changes: Mapping[str, tuple[str, str]], remedy: Remedy
) -> str:
    values = [list(map(value_of, pair)) for pair in changes.values()]
    are_alike = all(old and new and old.type == new.type for old, new in values)
    if remedy.may_be_late and are_alike and changes.keys() - dict(record.slots).keys():
        return f"set late-defines = {json.dumps(list(changes))}, or {remedy.text}"
    return remedy.text


def _sentence(name: str, changes: Mapping[str, tuple[str, str]], remedy: str) -> str:
    differences = ", ".join(_phrases(changes))
    return f"the nearest prebuilt program is {name}: {differences}; {remedy}"


def _phrases(changes: Mapping[str, tuple[str, str]]) -> list[str]:
    return [f"{name} is {new} here and {old} there" for name, (old, new) in changes.items()]


def option_changes(old: Options, new: Options) -> dict[str, tuple[str, str]]:
    before, after = (
        {**dict(o.defines), **dict.fromkeys(o.flags, "given")} for o in (old, new)
    )
    pairs = {n: (before.get(n, "absent"), after.get(n, "absent")) for n in before | after}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _lacking(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    known = set(others)
    return [line for line in dict.fromkeys(lines) if line not in known]


def _words(lines: Iterable[str]) -> list[str]:
    return re.findall(r"\w+", " ".join(lines))


def _defines(lines: Sequence[str]) -> dict[str, str]:
    return {match[1]: match[2] for match in map(_DEFINE.fullmatch, lines) if match}
