"""Reads a program's text, finds its headers, and names it by its content.

The patterns here read each character a bounded number of times, so time and memory are
linear in the text.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .errors import SourceError
from .options import Options

MIB = 1 << 20
SOURCE_BYTES = 16 * MIB

MAIN_NAME = "source"  # what `#line` calls the joined sources
# A text that starts so holds each header once, and includes itself to reach them.
SHARED_START = "#ifdef __clkernels_header\n"
OWN_FILE = "__clkernels_own_file"  # the macro by which it does
FOLDER_MARK = "<folder>/"  # stands for an absolute folder in a stored text

# The searches for a program's headers that its build made. Each has the file that asked,
# the name as spelled, the file found, and its digest. Files are numbered as they are
# first found. 0 is the program's own text, or no file.
HeaderSearches = Sequence[tuple[int, str, int, str]]
ANY_FILE = -1  # in place of a number, for a header whose text does not count

_TRIGRAPHS = dict(zip("=/'()!<>-", "#\\^[]|{}~", strict=True))
_SPLICE_OR_TRIGRAPH = r"(?:\\|\?\?/)[ \t\f\v]*\n|\?\?[=/'()!<>-]"
# As in clang, a literal that is left open takes the rest of its line. So does a directive
# whose text is prose, where `kernels/*.cl` starts no comment.
_COMMENT_OR_LITERAL = (
    r"""//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"[^"\n]*"?|'[^'\n]*'?|#[ \t]*include[ \t]*<[^>\n]*"""
    r"|(?m:^)[ \t]*#[ \t]*(?:warning|pragma[ \t]+mark)\b[^\n]*"
)
_ROOT = r"(?:[A-Za-z]:)?[\\/]"
FOLDER_IN_A_LINE = (
    rf'(?m)^([ \t]*#[ \t]*(?:line[ \t]+)?\d+[ \t]+"){_ROOT}(?:[^"*\n]*[\\/])?'
)
_FOLDER_IN_A_COMMENT = rf"(?<![\w.:/\\*>]){_ROOT}[\w.~-]+[\\/](?:[^*\n]*[\\/](?=\w))?"


class SourceFile(NamedTuple):
    path: str  # with forward slashes; empty for text that came from no file
    text: str


# Takes the including file's path and the header as spelled, delimiters included.
FindHeader = Callable[[str, str], SourceFile | None]


def digest(data: bytes) -> str:
    """Hash to 128 bits: enough against accident, and short enough for Windows paths."""
    return hashlib.sha256(data).hexdigest()[:32]


def text_digest(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))


def content_key(text: str, options: Options) -> str:
    """Name a text with its options.

    With the headers written into the text, this is a program's key. With the text as its
    author wrote it, it is the key under which the index lists the program.
    """
    return text_digest(f"{options.signature}\n{text.rstrip()}")


def read_source(path: Path) -> str | None:
    """Read a file's text with no BOM and plain newlines. Gives None if there is no file."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on long names)
        return None
    if path.stat().st_size > SOURCE_BYTES:
        raise too_large(str(path))
    text = escape_stray_bytes(path.read_text("utf-8-sig", "surrogateescape"))
    if "\0" in text:
        raise SourceError(f"{path} holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return text


def escape_stray_bytes(text: str) -> str:
    """Write the bytes that are no UTF-8 in octal, which means the same in a literal."""
    if text.isascii():
        return text
    return text.translate({0xDC00 + byte: f"\\{byte:o}" for byte in range(128, 256)})


def from_memory(text: str | bytes) -> SourceFile:
    """Make the text that a caller passed equal to the same text read from a file."""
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
    """Look as a C compiler does: beside the includer for quotes, then in `folders`.

    `locate` gives the path by which `read` knows a file, or None if there is none.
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


def search_disk(folders: Sequence[str], cwd: str = ".") -> FindHeader:
    """Search as a driver does with these `-I` folders, when it runs in `cwd`."""
    locate = cache(Links().locate)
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


def has_same_headers(searches: HeaderSearches, find: FindHeader) -> bool:
    """Repeat a build's searches with `find`, and tell whether they give the same texts."""
    paths = [""]
    for includer, spelled, number, expected in searches:
        header = find(paths[includer], spelled)
        if header is None or number == ANY_FILE:
            if bool(header) != bool(number):
                return False
        elif header.path in paths:
            if number != paths.index(header.path):
                return False
        elif number == len(paths) and (
            text_digest(header.text) == expected
            or text_digest(without_folders(header.text)) == expected
        ):
            paths.append(header.path)
        else:
            return False
    return True


def without_folders(text: str) -> str:
    """Put a mark for the folder of each absolute path in a `#line` or a comment.

    A package that writes `#line 1 "/its/folder/model.c"` has another text wherever it is
    installed. Only `__FILE__` can tell, and a program that has it is never stored so.
    """

    def in_comment(piece: re.Match[str]) -> str:
        is_comment = piece[0].startswith("/")
        return (
            re.sub(_FOLDER_IN_A_COMMENT, FOLDER_MARK, piece[0]) if is_comment else piece[0]
        )

    marked = re.sub(_COMMENT_OR_LITERAL, in_comment, text)
    # That pattern alone is misled by escapes and by continued lines.
    if marked != text and code_of(marked)[0].split() == code_of(text)[0].split():
        text = marked
    return re.sub(FOLDER_IN_A_LINE, rf"\1{FOLDER_MARK}", text)


def spliced(text: str) -> str:
    """Join continued lines and replace trigraphs, padding each line to its length."""
    pieces: list[str] = []
    position = owed = 0
    for splice in re.finditer(rf"{_SPLICE_OR_TRIGRAPH}|\Z", text):
        piece = text[position : splice.start()]
        if "\n" in piece:
            piece, owed = piece.replace("\n", " " * owed + "\n", 1), 0
        replacement = _TRIGRAPHS.get(splice[0][-1:], "")
        pieces += (piece, replacement)
        position, owed = splice.end(), owed + len(splice[0]) - len(replacement)
    return "".join(pieces) + " " * owed


def code_of(text: str) -> tuple[str, bool]:
    """Splice `text` and blank its comments, and tell whether it ends within a comment."""
    text = spliced(text)
    unescaped = text.replace("\\\\", "__").replace('\\"', "__").replace("\\'", "__")
    pieces: list[str] = []
    position, last = 0, ""
    for piece in re.finditer(_COMMENT_OR_LITERAL, unescaped):
        if piece[0].startswith("/"):
            pieces += (text[position : piece.start()], " " * len(piece[0]))
            position, last = piece.end(), piece[0]
    is_open = last.startswith("/*") and not last[2:].endswith("*/")
    return "".join(pieces) + text[position:], is_open


def compilable(text: str, options: Options, folder: Path, *, is_cwd: bool = False) -> str:
    """Turn an expanded text into what a compiler gets with `options.define_arguments()`.

    It may refer to a file that this writes into `folder`. `is_cwd`: the compiler will
    run there, so the folder's path stays out of the text.
    """
    head = options.prelude()
    if text.startswith(SHARED_START):
        copy = folder / "program.h"
        copy.write_bytes(f"{text}\n\n".encode())
        head += f'#define {OWN_FILE} "{copy.name if is_cwd else copy.as_posix()}"\n'
    return f'{head}#line 1 "{MAIN_NAME}"\n{text}\n\n'
