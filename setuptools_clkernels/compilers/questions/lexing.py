"""Asks clang's lexer which parts of a text are code, and which macros that code can read.

The lexer evaluates no `#if`, so its answer holds for every device.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from ...runtime.options import Options
from ..clang.conditions import PASTE, can_be_pasted
from ..clang.dialects import RESERVED
from ..clang.macro_tables import known_names
from ..clang.tool import Clang
from ..errors import MissingToolError, NoArtifact
from ..toolbox import Toolbox

_DUMP = ("-x", "cl", "-cl-no-stdinc", "-fsyntax-only", "-Xclang", "-dump-raw-tokens")
_TOKEN = re.compile(r"(?s)(\w+) '(.*?)'\t(?: \[.*?\])*\tLoc=<text\.cl:\d+:\d+>(?:\r?\n|\Z)")
# The preprocessor may read the rest of these lines as plain text, where the lexer by
# itself sees the start of a comment.
_LINE_OF_PROSE = re.compile(r"\s*(#|%:)\s*(warning|error|pragma|include|import|embed)")
_NAMES_A_MACRO = re.compile(r"(?m)^[ \t]*#[ \t]*(?:define|undef|ifdef|ifndef)[ \t]+\w+")
# A driver's own headers may read these names, whatever the program says.
_READ_BY_DRIVERS = re.compile(
    rf"{RESERVED}|(_|CLK?_|atom).*|.*_t|(un)?signed|const|void|bool"
    r"|(u?(char|short|int|long)|half|float|double)\d*|kernel|global|local|constant"
)


class Lexed(NamedTuple):
    code: str  # the text with its lines joined, and a space for each comment
    words: frozenset[str]  # those of the code that could expand a macro, and PASTE


def lex(text: str, toolbox: Toolbox) -> Lexed | None:
    """Separate a text's code from its comments. Returns None if clang cannot tell."""
    try:
        clang = Clang(toolbox)
        key = ["code", text, clang.version]
        answer, _ = toolbox.cached(key, lambda: _code(text, clang).encode())
    except (MissingToolError, NoArtifact):
        return None
    code = answer.decode()
    return Lexed(code, frozenset(_words(_NAMES_A_MACRO.sub("", code))))


def unread_macros(lexed: Lexed, options: Options, names: Collection[str]) -> list[str]:
    """Return those of `names` whose values cannot change the program, on any device."""
    words = lexed.words.union(*(_words(value) for _, value in options.defines))

    def is_read(name: str) -> bool:
        if name in words or name in known_names() or _READ_BY_DRIVERS.fullmatch(name):
            return True
        return PASTE in words and can_be_pasted(name, words)

    return sorted(name for name in names if not is_read(name))


def _code(text: str, clang: Clang) -> str:
    with clang.toolbox.scratch() as folder:
        (folder / "text.cl").write_bytes(f"{text}\n".encode())
        dump = clang.run([*_DUMP, "text.cl"], folder)
    pieces: list[str] = []
    line = ""  # the start of the current line
    position = 0
    while position < len(dump):
        if not (token := _TOKEN.match(dump, position)):
            raise NoArtifact("clang printed a token in an unknown form")
        position = token.end()
        kind, spelling = token.groups()
        if kind == "comment":
            if "\n" in spelling and _LINE_OF_PROSE.match(line):
                raise NoArtifact("a comment may or may not start in a directive")
            spelling = " "
        pieces.append(spelling)
        line = (line + spelling).rpartition("\n")[2].lstrip()[:80]
    return "".join(pieces)


def _words(code: str) -> set[str]:
    """Return the names and numbers in `code`, with those in strings, which `_Pragma` reads."""
    code = code.replace("%:", "#")
    code = re.sub(r"__U?INT\w{1,3}_C\b", r"\g<0>##", code)  # these macros of clang's paste
    return set(re.findall(r"(?a)\w+|##", code))
