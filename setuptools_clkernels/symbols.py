"""Reads names as compilers write them, and follows them from one to the next."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping


def demangle(symbol: str) -> str:
    """Return the name of an overloaded function, without its argument types."""
    match = re.match(r"_Z(\d+)(.*)", symbol)
    return match[2][: int(match[1])] if match else symbol


def closure(start: Iterable[str], leads_to: Mapping[str, Collection[str]]) -> set[str]:
    """Return the names in `start`, and all that those lead to in any number of steps."""
    reached: set[str] = set()
    pending = list(start)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += leads_to.get(name, ())
    return reached
