"""Demangles function names, and follows references from one name to another."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

# `_Z`, the length of the name, and then the name followed by the argument types.
_MANGLED_NAME = r"_Z(\d+)(.*)"


def demangle(symbol: str) -> str:
    """Return the plain function name in a mangled symbol: `_Z3sinf` gives `sin`."""
    match = re.match(_MANGLED_NAME, symbol)
    if not match:
        return symbol
    length, name_and_types = match.groups()
    return name_and_types[: int(length)]


def closure(start: Iterable[str], leads_to: Mapping[str, Collection[str]]) -> set[str]:
    """Return the names in `start`, and every name that can be reached from them.

    `leads_to` maps a name to the names that it refers to directly.
    """
    reached: set[str] = set()
    pending = list(start)
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            pending += leads_to.get(name, ())
    return reached
