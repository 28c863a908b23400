"""Outlines a program's `#if` chains, and finds the names that it can reach."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from ...runtime.expansion import directives
from ...runtime.expansion.directives import BRANCHES, LITERAL, OPENS, Directive
from ...symbols import closure

PASTE = "##"  # stands among a text's words if it can paste words together
# What a driver's macros can give to `##`: a number, as `__LINE__` does, a literal's suffix,
# a type, or PoCL's name for a built-in.
_PIECES = r"\d.*|[UL]+|(un)?signed|char|short|int|long|_cl_.*"
_TOKEN = re.compile(r"\w+|##|%:%:")
# Enabling an extension changes no valid program, except for doubles: literals follow it.
_IDLE_PRAGMA = re.compile(r"OPENCL\s+EXTENSION\s+(?!\w+_fp64|all\b)|message\b")


@dataclass(eq=False)
class Chain:
    """An `#if` with its `#elif` and `#else`."""

    branches: list[int] = field(default_factory=list)  # places among the directives
    # Nothing in any branch does more than to define or undefine these macros.
    is_silent: bool = True
    sets: set[str] = field(default_factory=set)


class Outline:
    def __init__(self, text: str) -> None:
        scan = directives.scan(text)
        self.directives = scan.directives
        starts = [0, *(directive.end for directive in scan.directives)]
        ends = [*(directive.start for directive in scan.directives), len(text)]
        # Before each directive, and after the last.
        self.code = [scan.code[start:end] for start, end in zip(starts, ends, strict=True)]
        self.chains: dict[int, Chain] = {}  # by the place of the #if
        self.bodies: dict[str, set[str]] = defaultdict(set)  # of all definitions
        self._read_chains()

    def _read_chains(self) -> None:
        stack = [Chain()]
        for place, directive in enumerate(self.directives):
            stack[-1].is_silent &= not self.code[place].strip()
            if directive.name in OPENS:
                stack.append(self.chains.setdefault(place, Chain([place])))
            elif directive.name in BRANCHES:
                stack[-1].branches.append(place)
            elif directive.name == "endif" and len(stack) > 1:
                inner = stack.pop()
                stack[-1].is_silent &= inner.is_silent
                if stack[-1].is_silent:
                    stack[-1].sets |= inner.sets
            elif name := macro_set_by(directive):
                stack[-1].sets.add(name)
                self.bodies[name] |= body_of(directive)
            else:
                stack[-1].is_silent &= _is_idle(directive)


def _is_idle(directive: Directive) -> bool:
    if directive.name == "pragma":
        return bool(_IDLE_PRAGMA.match(directive.rest))
    return directive.name in ("line", "warning", "")


def macro_set_by(directive: Directive) -> str | None:
    match = directive.name in ("define", "undef") and _TOKEN.match(directive.rest)
    return match[0] if match else None


def body_of(definition: Directive) -> set[str]:
    return tokens(definition.rest.removeprefix(macro_set_by(definition) or ""))


def expression_of(branch: Directive) -> str | None:
    """Return a branch's condition as `#if` would have it, or None for `#else`."""
    if branch.name.endswith("def"):
        name = "".join(branch.rest.split()[:1])
        return f"!defined({name})" if branch.name.endswith("ndef") else f"defined({name})"
    return None if branch.name == "else" else branch.rest


def tokens(text: str) -> set[str]:
    """Return the words of a text with no comments, outside its strings."""
    words = _TOKEN.findall(re.sub(LITERAL, " ", text))
    return {PASTE if token == "%:%:" else token for token in words}


def reach(
    start: Iterable[str], bodies: Mapping[str, Collection[str]], pasted: Collection[str]
) -> set[str]:
    """Return every name that expanding `start` could meet, or paste together of `pasted`."""
    reached = closure(start, bodies)
    while PASTE in reached:
        names = (name for name in (*pasted, *bodies) if name not in reached)
        if not (spelled := [name for name in names if can_be_pasted(name, reached)]):
            break
        reached |= closure(spelled, bodies)
    return reached


def can_be_pasted(name: str, words: Collection[str]) -> bool:
    """Tell whether `##` can put a name together from `words`."""
    ends = [0]  # the length of each start of the name that can be pasted
    for end in range(1, len(name) + 1):
        pieces = (name[start:end] for start in ends)
        if any(piece in words or re.fullmatch(_PIECES, piece) for piece in pieces):
            ends.append(end)
    return ends[-1] == len(name)
