"""Finds the prebuilt program that is most similar to a program that was not prebuilt.

Each miss is compared with only a few programs, so a search is as fast in a large package
as in a small one.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ..project.names import kernel_names
from ..runtime.options import Options
from ..runtime.store import Index, StoredProgram
from .differences import (
    Remedy,
    describe_difference,
    lines_of,
    option_changes,
    without_numbers,
)

_MIN_SIMILARITY = 0.6  # two texts that are less similar are treated as unrelated
_MAX_PROGRAMS_PER_TRAIT = 32  # a trait that many programs have says little
_MAX_CANDIDATES = 8


class _Fingerprint(NamedTuple):
    """The parts of a program's text that are used to compare it with other texts."""

    lines: list[str]
    # In the other fields, every number is replaced by 0.
    kernel: str  # the name of the first kernel
    # Each word, after the word before it in its line.
    word_pairs: frozenset[tuple[str, str]]
    words_hash: int  # a hash of all words that does not depend on their order

    @classmethod
    def of(cls, text: str, options: Options) -> _Fingerprint:
        """Compute the fingerprint of a text that has its headers written in."""
        lines = lines_of(text)
        all_words = []
        word_pairs: set[tuple[str, str]] = set()
        for line in lines:
            words = re.findall(r"\w+", without_numbers(line))
            all_words += words
            word_pairs.update(pairwise(["", *words]))
        return cls(
            lines=lines,
            kernel=without_numbers(kernel_names(text, options)[0]),
            word_pairs=frozenset(word_pairs),
            words_hash=hash(tuple(sorted(all_words))),
        )

    def traits(self, options: Options) -> list[object]:
        """List the features, such as lines and options, that a similar program may share."""
        return [
            hash(frozenset(self.lines)),
            self.words_hash,
            *self.lines,
            *options.defines,
            *options.flags,
            "any",  # every program has this trait, so a search always finds candidates
        ]

    def similarity(self, other: _Fingerprint) -> float:
        """Return how similar two texts are, from 0 (nothing in common) to 1 (the same words)."""
        if self.words_hash == other.words_hash:
            return 1
        shared_pairs = self.word_pairs & other.word_pairs
        all_pairs = self.word_pairs | other.word_pairs
        return len(shared_pairs) / max(len(all_pairs), 1)


class _Prebuilt(NamedTuple):
    """A stored program, and the fingerprint of its text."""

    program: StoredProgram
    fingerprint: _Fingerprint


class _TraitIndex:
    """Finds programs by their traits: their lines, defines and flags."""

    def __init__(self) -> None:
        self._programs: list[_Prebuilt] = []
        self._positions_by_trait: dict[object, list[int]] = defaultdict(list)

    def add(self, prebuilt: _Prebuilt) -> None:
        """Index a program under each of its traits."""
        position = len(self._programs)
        self._programs.append(prebuilt)
        for trait in set(prebuilt.fingerprint.traits(prebuilt.program.options)):
            self._positions_by_trait[trait].append(position)

    def candidates(self, traits: Iterable[object]) -> list[_Prebuilt]:
        """Return the few programs that share most of `traits`. A rare trait counts for more."""
        scores: dict[int, float] = defaultdict(float)
        for trait in dict.fromkeys(traits):
            positions = self._positions_by_trait.get(trait, [])
            for position in positions[:_MAX_PROGRAMS_PER_TRAIT]:
                scores[position] += 1 / len(positions)
        ranking = sorted(scores, key=lambda position: scores[position], reverse=True)
        return [self._programs[position] for position in ranking[:_MAX_CANDIDATES]]


class Nearest:
    """Explains a miss by comparing it with the most similar program in a store."""

    def __init__(self, index: Index) -> None:
        self.index = index

    def explain(self, text: str, main_text: str, options: Options, remedy: Remedy) -> str:
        """Say how a program differs from the nearest prebuilt one, and how to fix that.

        `text` has the program's headers written in, and `main_text` does not.
        """
        missed = _Fingerprint.of(text, options)
        nearest = self._find_nearest(missed, options)
        if nearest is None:
            return f"nothing like it is prebuilt; {remedy.text}"
        return describe_difference(
            nearest.program,
            nearest.fingerprint.lines,
            missed.lines,
            options,
            main_text,
            remedy,
        )

    def _find_nearest(self, missed: _Fingerprint, options: Options) -> _Prebuilt | None:
        """Return the most similar prebuilt program, or None if none is similar enough."""
        missed_lines = set(missed.lines)

        def closeness(candidate: _Prebuilt) -> tuple[float, int]:
            """Rank by similarity first, and then by the fewest changed lines and options."""
            changed_lines = missed_lines ^ set(candidate.fingerprint.lines)
            changed_options = option_changes(candidate.program.options, options)
            change_count = len(changed_lines) + len(changed_options)
            return missed.similarity(candidate.fingerprint), -change_count

        candidates = self._by_kernel[missed.kernel].candidates(missed.traits(options))
        best = max(candidates, key=closeness, default=None)
        if best is None or missed.similarity(best.fingerprint) < _MIN_SIMILARITY:
            return None
        return best

    @cached_property
    def _by_kernel(self) -> dict[str, _TraitIndex]:
        """The prebuilt programs, grouped by the name of their first kernel.

        Programs with different kernels are never compared, even if they share much text.
        """
        groups: dict[str, _TraitIndex] = defaultdict(_TraitIndex)
        # The programs of a matrix share one text.
        fingerprints: dict[str, _Fingerprint] = {}
        for program in self.index.programs():
            if program.text not in fingerprints:
                text = self.index.read_text(program.text)
                fingerprints[program.text] = _Fingerprint.of(text, program.options)
            fingerprint = fingerprints[program.text]
            groups[fingerprint.kernel].add(_Prebuilt(program, fingerprint))
        return groups
