"""Finds the prebuilt program that is most like a miss, in a time that no package's size sets."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from ..project.names import kernel_names
from ..project.recordings import MAIN, Recording
from ..runtime.options import Options
from ..runtime.store import Index, ProgramRecord
from .differences import Remedy, describe_texts, lines_of, option_changes, without_numbers

_LEAST_LIKENESS = 0.6
_MOST_HOLDERS = 32  # of one trait that are looked at; a common trait tells little
_MOST_COMPARED = 8


class _Text(NamedTuple):
    kernel: str  # with no numbers in it
    lines: list[str]
    pairs: frozenset[tuple[str, str]]  # of neighbouring words in a line, with no numbers
    words: int  # a hash of all of them, in any order

    @classmethod
    def of(cls, text: str, options: Options) -> _Text:
        lines = lines_of(text)
        words = [re.findall(r"\w+", without_numbers(line)) for line in lines]
        pairs = frozenset(pair for own in words for pair in pairwise(["", *own]))
        kernel = without_numbers(kernel_names(text, options)[0])
        return cls(kernel, lines, pairs, hash(tuple(sorted(chain(*words)))))

    def traits(self, options: Options) -> list[object]:
        whole = hash(frozenset(self.lines)), self.words
        return [*whole, *self.lines, *options.defines, *options.flags, "any"]


class _Finder:
    """Looks only at the programs that share a rare trait."""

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
        self._variants: dict[str, tuple[list[ProgramRecord], _Finder]] = {}

    @cached_property
    def _programs(self) -> list[tuple[ProgramRecord, _Text]]:
        texts: dict[str, _Text] = {}  # the variants of a matrix share one
        records = list(self.index.programs())
        for record in records:
            if record.text not in texts:
                texts[record.text] = _Text.of(
                    self.index.read(record.text).decode(), record.options
                )
        return [(record, texts[record.text]) for record in records]

    @cached_property
    def _by_kernel(self) -> dict[str, _Finder]:
        """Programs with other kernels are not near, however much text they share."""
        finders: dict[str, _Finder] = defaultdict(_Finder)
        for number, (record, text) in enumerate(self._programs):
            finders[text.kernel].add(number, text.traits(record.options))
        return finders

    def explain(self, recording: Recording, remedy: Remedy) -> str:
        """Say how a program differs from the nearest prebuilt one, and what mends that."""
        options = recording.options
        own = _Text.of(recording.expansion.text, options)
        lines = set(own.lines)

        def likeness(program: tuple[ProgramRecord, _Text]) -> tuple[float, int]:
            record, text = program
            shared = len(own.pairs & text.pairs) / max(len(own.pairs | text.pairs), 1)
            changes = len(lines ^ set(text.lines)) + len(
                option_changes(record.options, options)
            )
            return 1 if own.words == text.words else shared, -changes

        numbers = self._by_kernel[own.kernel].likeliest(own.traits(options))
        best = max((self._programs[n] for n in numbers), key=likeness, default=None)
        if best is None or likeness(best)[0] < _LEAST_LIKENESS:
            return f"nothing like it is prebuilt; {remedy.text}"
        record, known = best
        return describe_texts(
            record, known.lines, own.lines, options, recording.files[MAIN], remedy
        )

    def variant(self, name: str, options: Options) -> ProgramRecord:
        """The one of a declared kernel's that has the likest options."""
        if name not in self._variants:
            digests = self.index.declaration(name).variants.values()
            records, finder = self._variants[name] = (
                list(map(self.index.program, digests)),
                _Finder(),
            )
            for number, record in enumerate(records):
                finder.add(number, [*record.options.defines, "any"])
        records, finder = self._variants[name]
        likely = (records[number] for number in finder.likeliest([*options.defines, "any"]))
        return min(likely, key=lambda record: len(option_changes(record.options, options)))
