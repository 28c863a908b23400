"""Suggests macros that could be late."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..runtime.late import blank_out, value_of
from ..runtime.options import Options
from ..runtime.source import content_key
from .slots import LateDefines

_DEFINED = re.compile(r"#[ \t]*define[ \t]+(\w+)[ \t]+[-+(]*[\d.]")


def changing_macros(
    programs: Iterable[tuple[str, Options, LateDefines | None]],
) -> dict[str, int]:
    """The macros whose numbers alone tell programs apart, with the count of their values.

    A program is its text, its options and the late defines that it has already.
    """
    values: dict[tuple[str, str, int, str], set[str]] = defaultdict(set)
    for text, options, late in programs:
        numbers = [name for name, value in options.defines if value_of(value)]
        blanked = blank_out(text, options, {*numbers, *_DEFINED.findall(text)})
        key = content_key(blanked.text, blanked.options)
        for slot, (name, literal) in enumerate(blanked.slots):
            if not (late and name in late.names) and (value := value_of(literal)):
                values[name, key, slot, value.type].add(literal)
    most: Counter[str] = Counter()
    for (name, *_), own in values.items():
        most[name] = max(most[name], len(own))
    return {name: count for name, count in sorted(most.items()) if count > 1}
