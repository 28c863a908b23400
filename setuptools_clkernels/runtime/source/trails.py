"""The headers that a program was built with, in a form that is quick to check.

Repeating the build's searches and comparing hashes costs a fraction of writing the
headers into the text again, and decides the same question.
"""

from __future__ import annotations

from collections.abc import Sequence

from .identity import text_digest
from .sources import FindHeader

# Each search: the file that asked, the name as spelled, the file found, and its digest.
# Files are numbered as they are first found. 0 is the program's own text, or no file.
Trail = Sequence[tuple[int, str, int, str]]


def is_followed(trail: Trail, find: FindHeader) -> bool:
    """Whether `find` gives the same headers for the same searches."""
    paths = [""]
    for includer, spelled, number, expected in trail:
        header = find(paths[includer], spelled)
        if header is None:
            if number:
                return False
        elif header.path in paths:
            if number != paths.index(header.path):
                return False
        elif number != len(paths) or text_digest(header.text) != expected:
            return False
        else:
            paths.append(header.path)
    return True
