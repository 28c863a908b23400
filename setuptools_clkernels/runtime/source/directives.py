"""Finds the preprocessor directives in OpenCL C, without evaluating them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_SPLICE = r"\\[ \t]*\n"
_BLOCK_COMMENT = r"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/"
_COMMENT = rf"//(?:{_SPLICE}|[^\n])*|{_BLOCK_COMMENT}|/\*.*"
LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""

_LEXEME = re.compile(
    rf"^(?:[ \t\f\v]|{_SPLICE}|{_BLOCK_COMMENT})*(?:#|%:|\?\?=)"
    rf"(?P<directive>(?:{_COMMENT}|{LITERAL}|{_SPLICE}|[^\n])*)"
    rf"|{_COMMENT}|{LITERAL}|{_SPLICE}[ \t]*[#%]",
    re.MULTILINE | re.DOTALL,
)
_COMMENT_OR_LITERAL = re.compile(rf"({LITERAL})|{_COMMENT}", re.DOTALL)
_NAME_AND_REST = re.compile(r"\s*(\w*)\s*(.*?)\s*\Z", re.DOTALL)
_GUARD = re.compile(r"ifndef (\w+)|if !\s*defined[\s(]+(\w+)[\s)]*")

OPENS = ("if", "ifdef", "ifndef")
BRANCHES = ("elif", "elifdef", "elifndef", "else")


class Directive(NamedTuple):
    name: str
    rest: str
    start: int
    end: int  # before the newline that ends it


def splice(text: str) -> str:
    """Join the lines that end in a backslash."""
    return re.sub(_SPLICE, "", text)


def without_comments(text: str) -> str:
    return _COMMENT_OR_LITERAL.sub(lambda found: found[1] or " ", splice(text))


def scan(text: str) -> list[Directive]:
    directives = []
    for found in _LEXEME.finditer(text):
        if found["directive"] is not None and (
            parts := _NAME_AND_REST.match(without_comments(found["directive"]))
        ):
            directives.append(Directive(parts[1], parts[2], *found.span()))
    return directives


def include_guard(text: str, directives: list[Directive]) -> str | None:
    """The macro of an include guard that wraps the whole of `text`."""
    if len(directives) < 3:
        return None
    first, second, last = directives[0], directives[1], directives[-1]
    if not (guard := _GUARD.fullmatch(f"{first.name} {first.rest}")):
        return None
    macro = guard[1] or guard[2]
    if second.name != "define" or second.rest.split() not in ([macro], [macro, "1"]):
        return None
    depth = 0
    for directive in directives[:-1]:
        depth += (directive.name in OPENS) - (directive.name == "endif")
        if depth == 0 or (depth == 1 and directive.name in BRANCHES):
            return None
    outside = without_comments(text[: first.start] + text[last.end :])
    return macro if last.name == "endif" and not outside.strip() else None


def depths_of_pragma_once(directives: list[Directive]) -> set[int]:
    """How many conditions each `#pragma once` stands within."""
    depth, depths = 0, set()
    for directive in directives:
        depth += (directive.name in OPENS) - (directive.name == "endif")
        if (directive.name, directive.rest) == ("pragma", "once"):
            depths.add(depth)
    return depths


def live(directives: list[Directive]) -> Iterator[Directive]:
    """All but those within `#if 0`."""
    dead = 0  # how deep within one
    for directive in directives:
        if dead == 1 and directive.name in BRANCHES:
            dead = 0
        if dead:
            dead += (directive.name in OPENS) - (directive.name == "endif")
        elif (directive.name, directive.rest) == ("if", "0"):
            dead = 1
        else:
            yield directive
