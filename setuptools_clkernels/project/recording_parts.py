"""Reads and writes the *parts* of recordings: the files that hold OpenCL C text.

A part is a header, or a piece of a program's own text. Its name contains a digest of its
content, so recordings share equal parts, and an edit is noticed.
"""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..runtime.cache import write_whole
from ..runtime.digests import text_digest
from ..runtime.errors import SourceError
from ..runtime.source import read_source
from .names import plain_name

_PIECES_FOLDER = "text"  # not "parts", which the usual .gitignore for Python ignores
_VALID_NAME = re.compile(rf"(sources|headers|{_PIECES_FOLDER})/\w[\w.-]*", re.ASCII)
# The end of a part's name: its digest, perhaps a number, and the extension.
_DIGEST_IN_NAME = r"(?:(?<=/)|-)([0-9a-f]{10,12})(?:-\d+)?\.(?:h|cl)$"
_PIECE_DIGEST_DIGITS = 12
_HEADER_DIGEST_DIGITS = 10
_MIN_PIECE_LINES = 6
_MEAN_PIECE_LINES = 24

_GUARD = "//$"
# Matches at the end of the text, and where a line ends in a space or in the guard itself.
_NEEDS_GUARD = rf"(?m)(?:[^\S\n]|{re.escape(_GUARD)})$(?!\Z)|\Z"
_BYTE_ORDER_MARK = "\ufeff"


def split_into_pieces(text: str) -> Iterator[str]:
    """Split a program's text into pieces of whole lines.

    A hash of the last two lines decides where a piece ends. So text that several programs
    share is split into the same pieces, wherever it starts.
    """
    lines: list[str] = []
    for line in text.rstrip().split("\n"):
        lines.append(f"{line}\n")
        checksum = zlib.crc32("".join(lines[-2:]).encode())
        is_boundary = checksum % _MEAN_PIECE_LINES == 0
        if is_boundary and line.strip() and len(lines) >= _MIN_PIECE_LINES:
            yield "".join(lines)
            lines = []
    if lines:
        yield "".join(lines)


def piece_name(text: str) -> str:
    """Return the file name for a piece of a program's text."""
    return f"{_PIECES_FOLDER}/{text_digest(text)[:_PIECE_DIGEST_DIGITS]}.cl"


def header_names(texts: Mapping[str, str]) -> dict[str, str]:
    """Return a file name for each header in `texts`, by the header's path.

    The new name has the header's base name and a digest, and no folder of this machine.
    """
    names = {}
    counts: Counter[str] = Counter()
    for path, text in texts.items():
        # A header that was read from a recording has a digest in its name already.
        base_name = re.sub(_DIGEST_IN_NAME, "", Path(path).name)
        stem = plain_name(base_name.rsplit(".", 1)[0])
        name = f"headers/{stem}-{text_digest(text)[:_HEADER_DIGEST_DIGITS]}"
        counts[name] += 1
        # Equal headers from two folders stay separate: they may include different files.
        number = f"-{counts[name]}" if counts[name] > 1 else ""
        names[path] = f"{name}{number}.h"
    return names


def add_guards(text: str) -> str:
    """Protect a text from commit hooks that trim trailing spaces and blank lines.

    The guard `//$` is added at the end of the text, and after each trailing space.
    """
    return re.sub(_NEEDS_GUARD, rf"\g<0>{_GUARD}", text) + "\n"


def remove_guards(text: str) -> str:
    """Return the original of a text that `add_guards` has changed."""
    lines = text.split("\n")[:-1]
    return "\n".join(line.removesuffix(_GUARD) for line in lines)


def write_part(file: Path, text: str) -> None:
    """Write a part so that `read_part` returns exactly `text`."""
    # Reading removes one byte order mark, so a text that starts with one gets a second.
    encoding = "utf-8-sig" if text.startswith(_BYTE_ORDER_MARK) else "utf-8"
    data = text.encode(encoding)
    # Many programs share a part, and writing a file takes much longer than reading it.
    if not (file.is_file() and file.read_bytes() == data):
        write_whole(file, data)


def read_part(folder: Path, name: str) -> str:
    """Read a part. Raises SourceError if it is missing, edited, or outside `folder`."""
    file = folder / name
    if not _VALID_NAME.fullmatch(name) or not file.resolve().is_relative_to(
        folder.resolve()
    ):
        raise SourceError(f"{name} is outside its folder")
    text = read_source(file)
    if text is None:
        raise SourceError(f"{name} is missing; git may be ignoring it")
    expected_digest = re.search(_DIGEST_IN_NAME, name)
    if expected_digest and not text_digest(text).startswith(expected_digest[1]):
        # Without this error the loader would miss the program, and nobody would know why.
        raise SourceError(
            f"{name} was edited; restore it, and keep formatters out of this folder"
        )
    return text
