"""Uses clang's lexer to remove a text's comments, and to find the macros that it can use.

The lexer evaluates no `#if`, so the results hold for every device.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ...runtime.options import Options
from ..clang.conditions import PASTE, pasteable
from ..clang.dialects import RESERVED
from ..clang.macro_tables import known_names
from ..clang.tool import Clang
from ..errors import MissingToolError, NoArtifact
from ..toolbox import Toolbox

_DUMP_TOKENS = ("-x", "cl", "-cl-no-stdinc", "-fsyntax-only", "-Xclang", "-dump-raw-tokens")
_DUMPED_TOKEN = re.compile(
    r"(?s)(\w+) '(.*?)'\t(?: \[.*?\])*\tLoc=<text\.cl:\d+:\d+>(?:\r?\n|\Z)"
)
# In these directives, the preprocessor may read `/*` as plain text, while the lexer on its
# own sees the start of a comment.
_DIRECTIVE_WITH_FREE_TEXT = re.compile(
    r"\s*(#|%:)\s*(warning|error|pragma|include|import|embed)"
)
_LINE_START_LENGTH = 80  # enough to recognise such a directive
# These directives name a macro without using its value.
_NAMES_A_MACRO = re.compile(r"(?m)^[ \t]*#[ \t]*(?:define|undef|ifdef|ifndef)[ \t]+\w+")
# A driver's own headers may use these names, even if the program does not.
_READ_BY_DRIVERS = re.compile(
    rf"{RESERVED}|(_|CLK?_|atom).*|.*_t|(un)?signed|const|void|bool"
    r"|(u?(char|short|int|long)|half|float|double)\d*|kernel|global|local|constant"
)
_CLANG_MACRO_THAT_PASTES = re.compile(r"__U?INT\w{1,3}_C\b")
_WORD = re.compile(r"(?a)\w+|##")


class Lexed(NamedTuple):
    """A text without its comments."""

    code: str  # with continued lines joined, and a space in place of each comment
    words: frozenset[str]  # the words of the code that could expand a macro, and PASTE


def lex(text: str, toolbox: Toolbox) -> Lexed | None:
    """Remove the comments from a text. Returns None if clang is missing or cannot tell."""
    try:
        clang = Clang(toolbox)
        key = ["code", text, clang.version]
        answer, _ = toolbox.cached(key, lambda: _without_comments(text, clang).encode())
    except (MissingToolError, NoArtifact):
        return None
    code = answer.decode()
    words = _words(_NAMES_A_MACRO.sub("", code))
    return Lexed(code, frozenset(words))


def unread_macros(lexed: Lexed, options: Options, names: Collection[str]) -> list[str]:
    """Return the macros among `names` whose values cannot change the program on any device."""
    words = set(lexed.words)
    for _, value in options.defines:
        words |= _words(value)
    if PASTE in words:
        words.update(pasteable(names, words))

    def is_read(name: str) -> bool:
        if name in words or name in known_names():
            return True
        return bool(_READ_BY_DRIVERS.fullmatch(name))

    return sorted(name for name in names if not is_read(name))


def _without_comments(text: str, clang: Clang) -> str:
    """Replace each comment with a space. Raises NoArtifact if a comment is ambiguous."""
    with clang.toolbox.scratch() as folder:
        (folder / "text.cl").write_bytes(f"{text}\n".encode())
        dump = clang.run([*_DUMP_TOKENS, "text.cl"], folder)
    pieces: list[str] = []
    line_start = ""  # of the current line
    for kind, spelling in _dumped_tokens(dump):
        if kind == "comment":
            if "\n" in spelling and _DIRECTIVE_WITH_FREE_TEXT.match(line_start):
                raise NoArtifact("cannot tell whether /* in a directive starts a comment")
            spelling = " "
        pieces.append(spelling)
        line = (line_start + spelling).rpartition("\n")[2]
        line_start = line.lstrip()[:_LINE_START_LENGTH]
    return "".join(pieces)


def _dumped_tokens(dump: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and the spelling of each token in clang's dump."""
    position = 0
    while position < len(dump):
        token = _DUMPED_TOKEN.match(dump, position)
        if not token:
            raise NoArtifact("clang printed a token in an unknown form")
        position = token.end()
        yield token[1], token[2]


def _words(code: str) -> set[str]:
    """Return the names, numbers and `##` operators in `code`.

    Words inside strings count too, because `_Pragma` can turn a string into code.
    """
    code = code.replace("%:", "#")
    code = _CLANG_MACRO_THAT_PASTES.sub(r"\g<0>##", code)
    return set(_WORD.findall(code))
