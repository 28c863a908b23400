"""Takes absolute folders out of a text, where they do not change what it means.

A package that writes `#line 1 "/its/folder/model.c"` has another text wherever it is
installed. Only `__FILE__` can tell, and a program that has it is never stored so.
"""

from __future__ import annotations

import re

from .directives import COMMENT_OR_LITERAL, scan

MARK = "<folder>/"  # which no text that was stored as it is should have
READS_FILE_NAME = r"__(?:BASE_)?FILE__|__builtin_FILE"

_ROOT = r"(?:[A-Za-z]:)?[\\/]"
_IN_A_LINE = rf'(?m)^([ \t]*#[ \t]*(?:line[ \t]+)?\d+[ \t]+"){_ROOT}(?:[^"*\n]*[\\/])?'
_IN_A_COMMENT = rf"(?<![\w.:/\\*>]){_ROOT}[\w.~-]+[\\/](?:[^*\n]*[\\/](?=\w))?"


def has_absolute_line(text: str) -> bool:
    return bool(re.search(_IN_A_LINE, text))


def without_folders(text: str) -> str:
    """With a mark for the folder of each absolute path in a `#line` or a comment."""

    def in_comment(found: re.Match[str]) -> str:
        return re.sub(_IN_A_COMMENT, MARK, found[0]) if found[0][0] == "/" else found[0]

    changed = re.sub(COMMENT_OR_LITERAL, in_comment, text)
    # That pattern alone is misled by escapes and by continued lines.
    if changed != text and scan(changed).code.split() == scan(text).code.split():
        text = changed
    return re.sub(_IN_A_LINE, rf"\1{MARK}", text)
