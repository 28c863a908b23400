"""Finds the prebuilt programs that could stand in for a text, or for a declared name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..source.identity import content_key
from ..source.options import Options
from ..source.searches import HeaderSearches
from .entries import Declaration, ProgramRecord
from .index import Index


class Match:
    def __init__(
        self,
        record: ProgramRecord,
        slots: Sequence[tuple[str, str]],
        searches: HeaderSearches = (),
    ) -> None:
        self.record = record
        self.slots = slots  # the values that the caller gives its late defines
        self.searches = searches  # the headers that must be the same


def by_text(index: Index, text: str, options: Options) -> Iterator[Match]:
    """Programs with this very text and options, then those that differ in late defines."""
    yield from _by_text(index, text, options)
    if index.has_folder_marks:
        from ..source.folders import without_folders

        if (portable := without_folders(text)) != text:
            yield from _by_text(index, portable, options)


def _by_text(index: Index, text: str, options: Options) -> Iterator[Match]:
    key = content_key(text, options)
    for record in index.lookup(key):
        yield Match(record, record.slots, record.searches_by_key.get(key, ()))
    for names in index.late:
        from ..source.late_values import blank_out

        blanked = blank_out(text, options, names)
        if blanked.slots:
            key = content_key(blanked.text, blanked.options)
            for record in index.lookup_blanked(key):
                yield Match(record, blanked.slots, record.searches_by_key[key])


def by_declaration(
    index: Index, declared: Declaration, options: Options
) -> Iterator[Match]:
    """The same for a declared kernel, whose text and headers are given."""
    if name := declared.variants.get(options.signature):
        record = index.program(name)
        yield Match(record, record.slots)
    elif declared.late:
        from ..source.late_values import blank_out

        blanked = blank_out("", options, declared.late)
        for name in declared.blanked.get(blanked.options.signature, ()):
            record = index.program(name)
            yield Match(record, [*blanked.slots, *record.slots[len(blanked.slots) :]])
