"""Finds the comments in OpenCL C, as the first phases of a C compiler do.

Each pattern reads a character only a few times, so the time is linear in the text.
"""

import re
from collections.abc import Iterator

_TRIGRAPHS = dict(zip("=/'()!<>-", "#\\^[]|{}~", strict=True))
_SPLICE_OR_TRIGRAPH = r"(?:\\|\?\?/)[ \t\f\v]*\n|\?\?[=/'()!<>-]"

_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
# As in clang, a literal with no closing quote takes the rest of its line.
_LITERAL = r""""[^"\n]*"?|'[^'\n]*'?"""
_GAP = r"[ \t\f\v]*(?:/\*[^*]*\*+(?:[^/*][^*]*\*+)*/[ \t\f\v]*)*"  # spaces and comments
_DIRECTIVE = rf"(?m:^){_GAP}(?:#|%:){_GAP}"
# In a header's name and in a message, such as `kernels/*.cl`, nothing starts a comment.
_HEADER_NAME = rf"(?P<include>{_DIRECTIVE}include{_GAP})<[^>\n]*"
_MESSAGE = rf"(?P<warning>{_DIRECTIVE}(?:warning|pragma{_GAP}mark))\b[^\n]*"
_PIECE = rf"{_HEADER_NAME}|{_MESSAGE}|(?P<comment>{_COMMENT})|{_LITERAL}"


def spliced(text: str) -> str:
    """Join continued lines and replace trigraphs.

    Each joined line is padded with spaces, so that it still ends where it did.
    """
    pieces: list[str] = []
    position = 0
    padding = 0
    for splice in re.finditer(rf"{_SPLICE_OR_TRIGRAPH}|\Z", text):
        piece = text[position : splice.start()]
        if "\n" in piece:
            piece = piece.replace("\n", " " * padding + "\n", 1)
            padding = 0
        replacement = _TRIGRAPHS.get(splice[0][-1:], "")
        pieces += (piece, replacement)
        position = splice.end()
        padding += len(splice[0]) - len(replacement)
    return "".join(pieces) + " " * padding


def comment_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each comment starts and ends. It does not follow continued lines."""
    unescaped = text.replace("\\\\", "__").replace('\\"', "__").replace("\\'", "__")
    for piece in re.finditer(_PIECE, unescaped):
        if piece.lastgroup == "comment":
            yield piece.span()
        elif piece.lastgroup:  # the start of a directive, which may have comments in it
            for comment in re.finditer(_COMMENT, piece[piece.lastgroup]):
                yield piece.start() + comment.start(), piece.start() + comment.end()


def code_of(text: str) -> tuple[str, bool]:
    """Return `text` spliced and with spaces for its comments, and whether one is left open."""
    text = spliced(text)
    pieces: list[str] = []
    position = 0
    last_comment = ""
    for start, end in comment_spans(text):
        pieces += (text[position:start], " " * (end - start))
        position = end
        last_comment = text[start:end]
    is_open = last_comment.startswith("/*") and not last_comment[2:].endswith("*/")
    return "".join(pieces) + text[position:], is_open
