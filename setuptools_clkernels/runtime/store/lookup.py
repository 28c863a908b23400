"""Finds the prebuilt programs that could stand in for a text, or for a declared name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..source.identity import content_key
from ..source.options import Options
from .entries import Declaration, ProgramRecord, Trail
from .index import Index


class Match:
    def __init__(
        self, record: ProgramRecord, slots: Sequence[tuple[str, str]], trail: Trail = ()
    ) -> None:
        self.record = record
        self.slots = slots  # the values that the caller gives its late defines
        self.trail = trail  # the headers that must be the same


def by_text(index: Index, text: str, options: Options) -> Iterator[Match]:
    """Programs with this very text and options, then those that differ in late defines."""
    key = content_key(text, options)
    for record in index.lookup(key):
        yield Match(record, record.slots, record.trails.get(key, ()))
    for names in index.late:
        from ..source.late import shape_of

        shape = shape_of(text, options, names)
        if shape.slots:
            key = content_key(shape.text, shape.options)
            for record in index.lookup_shape(key):
                yield Match(record, shape.slots, record.trails[key])


def by_declaration(
    index: Index, declared: Declaration, options: Options
) -> Iterator[Match]:
    """The same for a declared kernel, whose text and headers are given."""
    if name := declared.variants.get(options.signature):
        record = index.program(name)
        yield Match(record, record.slots)
    elif declared.late:
        from ..source.late import shape_of

        shape = shape_of("", options, declared.late)
        for name in declared.shapes.get(shape.options.signature, ()):
            record = index.program(name)
            yield Match(record, [*shape.slots, *record.slots[len(shape.slots) :]])
