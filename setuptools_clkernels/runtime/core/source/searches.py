"""The headers that a program was built with, in a form that is quick to check.

Repeating the build's searches and comparing hashes costs a fraction of writing the
headers into the text again, and decides the same question.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .identity import text_digest

if TYPE_CHECKING:
    from .sources import FindHeader

# Each search: the file that asked, the name as spelled, the file found, and its digest.
# Files are numbered as they are first found. 0 is the program's own text, or no file.
HeaderSearches = Sequence[tuple[int, str, int, str]]
ANY_FILE = -1  # in place of a number, for a header whose text does not count


def come_out_the_same(searches: HeaderSearches, find: FindHeader) -> bool:
    """Whether `find` gives the same headers for the same searches."""
    paths = [""]
    for includer, spelled, number, expected in searches:
        header = find(paths[includer], spelled)
        if header is None or number == ANY_FILE:
            if bool(header) != bool(number):
                return False
        elif header.path in paths:
            if number != paths.index(header.path):
                return False
        elif number != len(paths) or not _has_digest(header.text, expected):
            return False
        else:
            paths.append(header.path)
    return True


def _has_digest(text: str, expected: str) -> bool:
    if text_digest(text) == expected:
        return True
    from .folders import without_folders

    return text_digest(without_folders(text)) == expected
