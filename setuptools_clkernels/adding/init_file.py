"""Inserts the call of `patch_pyopencl` at the top of a package's `__init__.py`."""

from __future__ import annotations

import codecs
import re
import tokenize
from collections.abc import Sequence

# Any Python can run this, even Python 2, and it leaves no name behind.
_CALL = b"""\
# Added by `clkernels add`, so that pyopencl finds this package's prebuilt programs.
def _use_clkernels():
    import sys

    if sys.version_info >= (3, 10):
        from ._clkernels import patch_pyopencl

        patch_pyopencl()


_use_clkernels()
del _use_clkernels
"""
_LINE_END = re.compile(rb"\r\n|\r|\n")


def with_call(source: bytes) -> bytes:
    """Return a module's source with the call after its docstring and `__future__` imports.

    Every other byte stays as it is. Raises SyntaxError, TokenError or ValueError if the
    start of the module is not Python.
    """
    mark = codecs.BOM_UTF8 if source.startswith(codecs.BOM_UTF8) else b""
    lines = source.removeprefix(mark).splitlines(keepends=True)
    first_line_end = _LINE_END.search(source)
    line_end = first_line_end[0] if first_line_end else b"\n"

    count = _lines_that_stay_first(lines)
    head = b"".join(lines[:count])
    if head and not head.endswith((b"\n", b"\r")):
        head += line_end
    return mark + head + _CALL.replace(b"\n", line_end) + b"".join(lines[count:])


def _lines_that_stay_first(lines: Sequence[bytes]) -> int:
    """Count the lines before the first statement that is no string or `__future__` import.

    This reads only as far as it must, since the rest may be written for another Python.
    """
    plain_lines = (line.rstrip(b"\r\n") + b"\n" for line in lines)
    count = 0
    statement: list[tokenize.TokenInfo] = []
    for token in tokenize.tokenize(lambda: next(plain_lines, b"")):
        if token.type in (tokenize.ENCODING, tokenize.COMMENT):
            continue
        if token.type == tokenize.NEWLINE:
            if not _must_stay_first(statement):
                break
            statement = []
        elif token.type != tokenize.NL:
            statement.append(token)
        if not statement:
            count = token.end[0]
    return count


def _must_stay_first(statement: Sequence[tokenize.TokenInfo]) -> bool:
    tokens = [token for token in statement if token.string != "("]
    is_string = tokens[0].type == tokenize.STRING
    return is_string or [token.string for token in tokens[:2]] == ["from", "__future__"]
