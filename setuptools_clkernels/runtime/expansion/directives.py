"""Finds the preprocessor directives in OpenCL C, without evaluating them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..comments import code_of

OPENS = ("if", "ifdef", "ifndef")
BRANCHES = ("elif", "elifdef", "elifndef", "else")
LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""  # a string or a character


class Directive(NamedTuple):
    name: str
    rest: str
    start: int
    end: int  # before the newline that ends it


class Scan(NamedTuple):
    # The text with its lines joined and its comments blank. It is padded so that each
    # line starts and ends where it does in the original.
    code: str
    directives: list[Directive]
    ends_in_comment: bool


def scan(text: str) -> Scan:
    """Read `text` as the first phases of a C compiler do."""
    code, ends_in_comment = code_of(text)
    lines = re.finditer(r"(?m)^[ \t\f\v]*(?:#|%:)[ \t\f\v]*(\w*)(.*)", code)
    directives = [Directive(line[1], line[2].strip(), *line.span()) for line in lines]
    return Scan(code, directives, ends_in_comment)


def depth_change(directive: Directive) -> int:
    return (directive.name in OPENS) - (directive.name == "endif")


def is_self_contained(scanned: Scan) -> bool:
    """Tell whether every comment and every `#if` that the text opens, it also closes."""
    depth = 0
    for directive in scanned.directives:
        if depth == 0 and directive.name in (*BRANCHES, "endif"):
            return False
        depth += depth_change(directive)
    return depth == 0 and not scanned.ends_in_comment


def include_guard(scanned: Scan) -> str | None:
    """Name the macro of an include guard that wraps the whole text."""
    if len(scanned.directives) < 3:
        return None
    first, second, last = (
        scanned.directives[0],
        scanned.directives[1],
        scanned.directives[-1],
    )
    pattern = r"ifndef (\w+)|if !\s*defined[\s(]+(\w+)[\s)]*"
    if not (guard := re.fullmatch(pattern, f"{first.name} {first.rest}")):
        return None
    macro = guard[1] or guard[2]
    if second.name != "define" or second.rest.split(None, 2) not in ([macro], [macro, "1"]):
        return None
    depth = 0
    for directive in scanned.directives[:-1]:
        depth += depth_change(directive)
        if depth == 0 or (depth == 1 and directive.name in BRANCHES):
            return None
    outside = scanned.code[: first.start] + scanned.code[last.end :]
    return macro if last.name == "endif" and not outside.strip() else None


def depths_of_pragma_once(directives: list[Directive]) -> set[int]:
    """Count how many conditions each `#pragma once` stands within.

    An earlier `#include` counts as one, since it may lead back here before the pragma.
    """
    depth, depths, has_included = 0, set(), False
    for directive in directives:
        depth += depth_change(directive)
        has_included |= directive.name == "include"
        if (directive.name, directive.rest) == ("pragma", "once"):
            depths.add(depth + has_included)
    return depths
