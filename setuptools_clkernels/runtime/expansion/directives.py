"""Finds the preprocessor directives in OpenCL C, without evaluating them."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import re
from typing import NamedTuple

from ..comments import code_of

OPENS = ("if", "ifdef", "ifndef")  # the directives that need an `#endif`
BRANCHES = ("elif", "elifdef", "elifndef", "else")
LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""  # a string or a character

_DIRECTIVE = r"(?m)^[ \t\f\v]*(?:#|%:)[ \t\f\v]*(\w*)(.*)"  # `%:` is C's digraph for `#`
_GUARD_CONDITION = r"ifndef (\w+)|if !\s*defined[\s(]+(\w+)[\s)]*"


class Directive(NamedTuple):
    """A preprocessor directive, and its position in the text."""

    name: str  # such as "define"
    rest: str  # the text after the name
    start: int
    end: int  # before the newline that ends the directive


class Scan(NamedTuple):
    """The code and the directives of one text."""

    # The text with continued lines joined and comments blanked out. It is padded so that
    # each line starts and ends at the same position as in the original.
    code: str
    directives: list[Directive]
    ends_in_comment: bool


def scan(text: str) -> Scan:
    """Join continued lines, blank out comments and list the directives, as a compiler does."""
    code, ends_in_comment = code_of(text)
    lines = re.finditer(_DIRECTIVE, code)
    directives = [Directive(line[1], line[2].strip(), *line.span()) for line in lines]
    return Scan(code, directives, ends_in_comment)


def depth_change(directive: Directive) -> int:
    """Return 1 for a directive that opens an `#if` block, -1 for `#endif`, and otherwise 0."""
    if directive.name in OPENS:
        return 1
    if directive.name == "endif":
        return -1
    return 0


def is_self_contained(scanned: Scan) -> bool:
    """Tell whether a text closes each comment and `#if` that it opens, and closes no other."""
    depth = 0
    for directive in scanned.directives:
        if depth == 0 and directive.name in (*BRANCHES, "endif"):
            return False
        depth += depth_change(directive)
    return depth == 0 and not scanned.ends_in_comment


def include_guard(scanned: Scan) -> str | None:
    """Return the macro of the include guard around a whole text, or None if there is none."""
    if len(scanned.directives) < 3:  # a guard has `#ifndef`, `#define` and `#endif`
        return None
    test, definition = scanned.directives[:2]
    condition = re.fullmatch(_GUARD_CONDITION, f"{test.name} {test.rest}")
    if not condition:
        return None
    macro = condition[1] or condition[2]
    if _defines_guard(definition, macro) and _is_one_block(scanned):
        return macro
    return None


def _defines_guard(directive: Directive, macro: str) -> bool:
    """Tell whether a directive defines `macro` as empty or as 1."""
    if directive.name != "define":
        return False
    return directive.rest.split(None, 2) in ([macro], [macro, "1"])


def _is_one_block(scanned: Scan) -> bool:
    """Tell whether a whole text is inside one `#if` that has no other branch."""
    depth = 0
    for directive in scanned.directives[:-1]:
        depth += depth_change(directive)
        if depth == 0 or (depth == 1 and directive.name in BRANCHES):
            return False
    first = scanned.directives[0]
    last = scanned.directives[-1]
    outside = scanned.code[: first.start] + scanned.code[last.end :]
    return last.name == "endif" and not outside.strip()


def depths_of_pragma_once(directives: list[Directive]) -> set[int]:
    """Return, for each `#pragma once`, the number of `#if` blocks around it.

    An earlier `#include` counts as one more block, because the included header may
    include this file again before the pragma is reached.
    """
    depths = set()
    depth = 0
    has_included = False
    for directive in directives:
        depth += depth_change(directive)
        if directive.name == "include":
            has_included = True
        elif directive.name == "pragma" and directive.rest == "once":
            depths.add(depth + 1 if has_included else depth)
    return depths
