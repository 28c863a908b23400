"""Reads source files, and finds the header that an `#include` names."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import SourceError

_OCTAL_ESCAPES = {0xDC00 + byte: f"\\{byte:o}" for byte in range(128, 256)}


class SourceFile(NamedTuple):
    path: str  # with forward slashes; empty for text that came from no file
    text: str


# Takes the including file's path and the header as spelled, delimiters included.
FindHeader = Callable[[str, str], SourceFile | None]


def read_source(path: Path) -> str | None:
    """A file's text with no BOM and plain newlines, or None if there is no file."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on long names)
        return None
    if path.stat().st_size > limits.SOURCE_BYTES:
        raise too_large(str(path))
    text = escape_stray_bytes(path.read_text("utf-8-sig", "surrogateescape"))
    if "\0" in text:
        raise SourceError(f"{path} holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return text


def escape_stray_bytes(text: str) -> str:
    """An octal escape is harmless in a comment, and is the same byte in a literal."""
    return text if text.isascii() else text.translate(_OCTAL_ESCAPES)


def from_memory(text: str) -> SourceFile:
    """Text that a caller passed, made equal to the same text read from a file."""
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return SourceFile("", text)


def too_large(what: str) -> SourceError:
    return SourceError(
        f"{what} is over the limit of {limits.SOURCE_BYTES // limits.MIB} MiB of "
        "source; split it, or pass large tables as buffers"
    )


def search(folders: Sequence[str], read: Callable[[str], str | None]) -> FindHeader:
    """Look as a C compiler does: beside the includer for quotes, then in `folders`."""

    def find(includer: str, spelled: str) -> SourceFile | None:
        beside = [posixpath.dirname(includer)] if includer and spelled[0] == '"' else []
        name = spelled[1:-1].replace("\\", "/")
        for folder in (*beside, *folders):
            path = posixpath.normpath(posixpath.join(folder, name))
            if (text := read(path)) is not None:
                return SourceFile(path, text)
        return None

    return find


def search_disk(folders: Sequence[str]) -> FindHeader:
    """Search as a driver does with these `-I` folders."""

    def read(path: str) -> str | None:
        return read_source(Path(path))

    given = [Path(folder).resolve().as_posix() for folder in folders]
    first, last = search([".", *given], read), search([*given, "."], read)

    def find(includer: str, spelled: str) -> SourceFile | None:
        one, other = first(includer, spelled), last(includer, spelled)
        if one and other and one.text != other.text:
            # Drivers differ on where the working folder comes in the search.
            raise SourceError(f"{spelled} is also in the working folder")
        if other is None:
            return None
        # A header that is a link finds its own headers beside the link.
        path = Path(other.path)
        return SourceFile((path.parent.resolve() / path.name).as_posix(), other.text)

    return find
