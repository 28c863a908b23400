"""The names of functions, as compilers write them."""

from __future__ import annotations

import re


def demangle(symbol: str) -> str:
    """The name of an overloaded function, without its argument types."""
    found = re.match(r"_Z(\d+)(.*)", symbol)
    return found[2][: int(found[1])] if found else symbol
