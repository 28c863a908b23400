"""Works out the keys under which the index lists each program, for the loader to find it.

A program is listed with its options, and again without the defines that it cannot read.
With late defines, it is also listed under both with their values blank.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ..project.programs import SourceProgram
from ..runtime.choose import lookup_key
from ..runtime.options import Options, words_in
from ..runtime.source import HeaderSearches, code_of

_Table = dict[str, list[SourceProgram]]


@dataclass
class Listings:
    by_key: _Table = field(default_factory=lambda: defaultdict(list))
    by_blanked_key: _Table = field(default_factory=lambda: defaultdict(list))
    # By the key of a text with no options. All programs with that text share them, even
    # with other headers, since the loader drops defines before it has read a header.
    words: dict[str, set[str]] = field(default_factory=dict)
    searches: dict[SourceProgram, dict[str, HeaderSearches]] = field(
        default_factory=lambda: defaultdict(dict)
    )


def listings_of(programs: Sequence[SourceProgram]) -> Listings:
    """List each program under every key that is to find it."""
    ways_in: list[tuple[SourceProgram, str, Sequence[str], HeaderSearches]] = []
    for program in programs:
        ways_in += (
            (program, text, (), searches)
            for text, searches in program.searches_by_text.items()
        )
        if late := program.late:
            ways_in.append((program, late.written, late.names, late.searches))
    listings = Listings()
    text_keys = [lookup_key(text, Options(), names) for _, text, names, _ in ways_in]
    for text_key, (program, *_) in zip(text_keys, ways_in, strict=True):
        listings.words.setdefault(text_key, set()).update(words_of([program]))
    # A program with the very options asked for comes first, as it has their launch shapes.
    for is_exact in (True, False):
        for text_key, (program, text, names, searches) in zip(
            text_keys, ways_in, strict=True
        ):
            options = program.options
            options = options if is_exact else options.read_by(listings.words[text_key])
            key = lookup_key(text, options, names)
            listed = (listings.by_blanked_key if names else listings.by_key)[key]
            if is_exact or not any(_serves_as(other, program) for other in listed):
                listed.append(program)
                listings.searches[program][key] = searches
    return listings


def words_of(programs: Iterable[SourceProgram]) -> set[str]:
    """Return the words in the code of these programs, their headers included."""
    texts = {text for p in programs for text in (p.text, *p.computed_includes)}
    return set().union(*map(_words_of_text, texts))


def spellings(
    programs: Sequence[SourceProgram], words: Collection[str]
) -> Iterator[tuple[SourceProgram, Options]]:
    """Yield each program with its options, and then each with only those that it can read."""
    yield from ((program, program.options) for program in programs)
    yield from ((program, program.options.read_by(words)) for program in programs)


def _serves_as(listed: SourceProgram, program: SourceProgram) -> bool:
    """Tell whether a program that is listed makes it needless to list `program` behind it."""
    return (listed.text, listed.fits, listed.targets) == (
        program.text,
        program.fits,
        program.targets,
    )


@lru_cache(maxsize=8)  # the variants of a matrix share a text
def _words_of_text(text: str) -> set[str]:
    return words_in(code_of(text)[0])
