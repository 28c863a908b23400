"""Reads source files, and finds the header that an `#include` names."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import SourceError

# The text of a header that is there, and that the package must not hold.
LEFT_OUT = "// clkernels left this header out.\n"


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
    if text.isascii():
        return text
    return text.translate({0xDC00 + byte: f"\\{byte:o}" for byte in range(128, 256)})


def from_memory(text: str | bytes) -> SourceFile:
    """Text that a caller passed, made equal to the same text read from a file."""
    if isinstance(text, bytes):
        text = escape_stray_bytes(text.decode(errors="surrogateescape"))
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return SourceFile("", text)


def too_large(what: str) -> SourceError:
    return SourceError(
        f"{what} is over the limit of {limits.SOURCE_BYTES // limits.MIB} MiB of "
        "source; split it, or pass large tables as buffers"
    )


def search(
    folders: Sequence[str],
    read: Callable[[str], str | None],
    locate: Callable[[str], str | None] = posixpath.normpath,
) -> FindHeader:
    """Look as a C compiler does: beside the includer for quotes, then in `folders`.

    `locate` gives the path by which `read` knows a file, or None if there is none.
    """

    def find(includer: str, spelled: str) -> SourceFile | None:
        beside = [posixpath.dirname(includer)] if includer and spelled[0] == '"' else []
        name = spelled[1:-1].replace("\\", "/")
        for folder in (*beside, *folders):
            path = locate(posixpath.join(folder, name))
            if path and (text := read(path)) is not None:
                return SourceFile(path, text)
        return None

    return find


class Links:
    """Follows links as a compiler does: `..` leaves the folder that a link leads to."""

    def __init__(self) -> None:
        self._first_paths: dict[tuple[int, int], Path] = {}

    def locate(self, path: str | Path) -> str | None:
        if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on long names)
            return None
        # A header that is itself a link finds its own headers beside the link.
        file = Path(path).parent.resolve() / Path(path).name
        status = file.stat()
        first = self._first_paths.setdefault((status.st_dev, status.st_ino), file)
        # `#pragma once` holds for a file under all its names.
        if first != file and status.st_ino and "once" in (read_source(file) or ""):
            file = first
        return file.as_posix()


def search_disk(
    folders: Sequence[str], cwd: str = ".", note: Callable[[str], None] = lambda _: None
) -> FindHeader:
    """Search as a driver does with these `-I` folders, when it runs in `cwd`.

    `note` is given each path before it is tried.
    """
    links = Links()

    @cache
    def locate(path: str) -> str | None:
        note(path)
        return links.locate(path)

    read = cache(lambda path: read_source(Path(path)))
    given = [Path(cwd, folder).as_posix() for folder in folders]
    first, last = search([cwd, *given], read, locate), search([*given, cwd], read, locate)

    def find(includer: str, spelled: str) -> SourceFile | None:
        one, other = first(includer, spelled), last(includer, spelled)
        if one and other and one.text != other.text:
            # Drivers differ on where the working folder comes in the search.
            raise SourceError(f"{spelled} is also in the working folder")
        return other

    return find
