"""Reads a program's text, finds its headers, and prepares the text for a compiler."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import os
import posixpath
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .digests import text_digest
from .errors import SourceError
from .folders import without_folders
from .options import Options

MIB = 1 << 20
SOURCE_BYTES = 16 * MIB

MAIN_NAME = "source"  # the file name that `#line` gives the joined sources
# If copying headers into a text would make it huge, the text holds each header once and
# includes itself to reach it. Such a text starts with this line.
SHARED_START = "#ifdef __clkernels_header\n"
OWN_FILE = "__clkernels_own_file"  # the macro that holds the path of such a text

# Each search that the build made for a program's headers, as four values: the number of
# the including file, the header's name as spelled, the number of the file found, and its
# digest. Headers are numbered from 1 as they are found. 0 is the main text, or no file.
HeaderSearches = Sequence[tuple[int, str, int, str]]
ANY_FILE = -1  # in place of the file's number, if it only matters that the file exists


class SourceFile(NamedTuple):
    path: str  # with forward slashes; empty for text that came from no file
    text: str


# Takes the including file's path and the header as spelled, delimiters included.
FindHeader = Callable[[str, str], SourceFile | None]


def read_source(path: Path) -> str | None:
    """Read a file's text, with no BOM and with plain newlines. Returns None if it is missing."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on long names)
        return None
    if path.stat().st_size > SOURCE_BYTES:
        raise too_large(str(path))
    text = escape_stray_bytes(path.read_text("utf-8-sig", "surrogateescape"))
    if "\0" in text:
        raise SourceError(f"{path} holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return text


def escape_stray_bytes(text: str) -> str:
    """Replace each byte that is not valid UTF-8 by its octal escape, as C has in literals."""
    if text.isascii():
        return text
    return text.translate({0xDC00 + byte: f"\\{byte:o}" for byte in range(128, 256)})


def from_memory(text: str | bytes) -> SourceFile:
    """Normalise a text that a caller passed, just as `read_source` normalises a file."""
    if isinstance(text, bytes):
        text = escape_stray_bytes(text.decode(errors="surrogateescape"))
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return SourceFile("", text)


def too_large(what: str) -> SourceError:
    return SourceError(
        f"{what} is over the limit of {SOURCE_BYTES // MIB} MiB of "
        "source; split it, or pass large tables as buffers"
    )


def search(
    folders: Sequence[str],
    read: Callable[[str], str | None],
    locate: Callable[[str], str | None] = posixpath.normpath,
) -> FindHeader:
    """Return a function that looks for headers as a C compiler does.

    A name in quotes is looked for beside the including file first, and then in `folders`.
    `locate` turns a path into the one that `read` takes, or into None if there is no file.
    """

    def find(includer: str, spelled: str) -> SourceFile | None:
        beside = [posixpath.dirname(includer)] if includer and spelled[0] == '"' else []
        name = spelled[1:-1].replace("\\", "/")
        for folder in (*beside, *folders):
            path = locate(name if Path(name).drive else posixpath.join(folder, name))
            if path and (text := read(path)) is not None:
                return SourceFile(path, text)
        return None

    return find


class Links:
    """Resolves symbolic links in the paths of headers, as a compiler does."""

    def __init__(self) -> None:
        self._first_paths: dict[tuple[int, int], Path] = {}

    def locate(self, path: str | Path) -> str | None:
        """Return the real path of a header, or None if there is no such file."""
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


def search_disk(folders: Sequence[str], cwd: str = ".") -> FindHeader:
    """Return a function that looks for headers as a driver in `cwd` does, given these `-I`."""
    locate = cache(Links().locate)
    read = cache(lambda path: read_source(Path(path)))
    given = [Path(cwd, folder).as_posix() for folder in folders]
    cwd_first = search([cwd, *given], read, locate)
    cwd_last = search([*given, cwd], read, locate)

    def find(includer: str, spelled: str) -> SourceFile | None:
        one = cwd_first(includer, spelled)
        other = cwd_last(includer, spelled)
        if one and other and one.text != other.text:
            # Drivers differ on where the working folder comes in the search.
            raise SourceError(f"{spelled} is also in the working folder")
        return other

    return find


def has_same_headers(searches: HeaderSearches, find: FindHeader) -> bool:
    """Repeat a build's searches with `find`, and tell whether they give the same texts."""
    paths = [""]  # by number
    numbers = {"": 0}  # by path
    for includer, spelled, number, expected in searches:
        header = find(paths[includer], spelled)
        if header is None:
            is_same = number == 0
        elif number == ANY_FILE:
            is_same = True
        elif header.path in numbers:
            is_same = number == numbers[header.path]
        else:
            is_same = number == len(paths) and _has_digest(header.text, expected)
            numbers[header.path] = len(paths)
            paths.append(header.path)
        if not is_same:
            return False
    return True


def _has_digest(text: str, expected: str) -> bool:
    return text_digest(text) == expected or text_digest(without_folders(text)) == expected


def compilable(text: str, options: Options, folder: Path, *, is_cwd: bool = False) -> str:
    """Return the source to give a compiler, for a text that has its headers written in.

    A text that includes itself is also written to a file in `folder`. With `is_cwd`, the
    compiler will run in that folder, so the source names the file without its path.
    """
    head = options.prelude()
    if text.startswith(SHARED_START):
        copy = folder / "program.h"
        copy.write_bytes(f"{text}\n\n".encode())
        head += f'#define {OWN_FILE} "{copy.name if is_cwd else copy.as_posix()}"\n'
    return f'{head}#line 1 "{MAIN_NAME}"\n{text}\n\n'
