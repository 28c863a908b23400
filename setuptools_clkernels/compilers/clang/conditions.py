"""Finds the `#if` chains of a program, and the names that its macros can expand to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...runtime.expansion import directives
from ...runtime.expansion.directives import BRANCHES, LITERAL, OPENS, Directive
from ...symbols import closure

PASTE = "##"  # it is among the tokens of a text that can paste words together
_PASTE_DIGRAPH = "%:%:"
_TOKEN = re.compile(r"\w+|##|%:%:")
# The pieces that a driver's own macros can pass to `##`: the suffix of a literal, or a type.
_DRIVERS_PIECES = ("U", "L", "signed", "unsigned", "char", "short", "int", "long")
# They can also pass a number (as from `__LINE__`), or PoCL's name for a built-in. Either may
# go on with any text.
_START_OF_OPEN_PIECE = re.compile(r"\d|_cl_")
# Enabling an extension does not change a valid program. The extension for doubles is an
# exception, because it changes the type of literals.
_HARMLESS_PRAGMA = re.compile(r"OPENCL\s+EXTENSION\s+(?!\w+_fp64|all\b)|message\b")


@dataclass(eq=False)
class Chain:
    """An `#if` together with its `#elif` and `#else` branches."""

    branches: list[int] = field(default_factory=list)  # indexes in `Outline.directives`
    only_sets_macros: bool = True  # whether no branch does more than `#define` and `#undef`
    macros_set: set[str] = field(default_factory=set)  # complete only in that case


class Outline:
    """A program's text, split into directives and code, with its `#if` chains."""

    def __init__(self, text: str) -> None:
        scan = directives.scan(text)
        self.directives = scan.directives
        # The code before each directive, and then the code after the last one.
        self.code: list[str] = []
        position = 0
        for directive in scan.directives:
            self.code.append(scan.code[position : directive.start])
            position = directive.end
        self.code.append(scan.code[position : len(text)])
        self.chains: dict[int, Chain] = {}  # by the index of the `#if`
        # For each macro, the tokens of all its definitions.
        self.bodies: dict[str, set[str]] = defaultdict(set)
        self._read_chains()

    def conditions(self) -> dict[int, str]:
        """Return the condition of each branch other than `#else`, by its directive's index."""
        found = {}
        for chain in self.chains.values():
            for index in chain.branches:
                expression = _condition_of(self.directives[index])
                if expression is not None:
                    found[index] = expression
        return found

    def _read_chains(self) -> None:
        stack = [Chain()]  # the first one stands for the text outside any `#if`
        for index, directive in enumerate(self.directives):
            chain = stack[-1]
            if self.code[index].strip():
                chain.only_sets_macros = False
            if directive.name in OPENS:
                self.chains[index] = Chain([index])
                stack.append(self.chains[index])
            elif directive.name in BRANCHES:
                chain.branches.append(index)
            elif directive.name == "endif" and len(stack) > 1:
                stack.pop()
                outer = stack[-1]
                outer.only_sets_macros &= chain.only_sets_macros
                if outer.only_sets_macros:
                    outer.macros_set |= chain.macros_set
            elif name := macro_set_by(directive):
                chain.macros_set.add(name)
                self.bodies[name] |= body_of(directive)
            elif not _is_harmless(directive):
                chain.only_sets_macros = False


def _is_harmless(directive: Directive) -> bool:
    """Tell whether a directive leaves the compiled code unchanged, as `#warning` does."""
    if directive.name == "pragma":
        return bool(_HARMLESS_PRAGMA.match(directive.rest))
    return directive.name in ("line", "warning", "")


def macro_set_by(directive: Directive) -> str | None:
    """Return the macro that a `#define` or `#undef` names, or None for any other directive."""
    if directive.name not in ("define", "undef"):
        return None
    name = _TOKEN.match(directive.rest)
    return name[0] if name else None


def body_of(definition: Directive) -> set[str]:
    """Return the tokens that follow the macro's name in a `#define`."""
    name = macro_set_by(definition) or ""
    return tokens(definition.rest.removeprefix(name))


def _condition_of(branch: Directive) -> str | None:
    """Return a branch's condition as an expression for `#if`, or None for `#else`."""
    if branch.name == "else":
        return None
    if not branch.name.endswith("def"):
        return branch.rest
    words = branch.rest.split()
    name = words[0] if words else ""
    if branch.name.endswith("ndef"):
        return f"!defined({name})"
    return f"defined({name})"


def tokens(text: str) -> set[str]:
    """Return the names, numbers and `##` operators in a text, ignoring its string literals.

    The text must not contain comments.
    """
    words = _TOKEN.findall(re.sub(LITERAL, " ", text))
    return {PASTE if word == _PASTE_DIGRAPH else word for word in words}


def reachable_names(
    start: Iterable[str], bodies: Mapping[str, Collection[str]], pasted: Collection[str]
) -> set[str]:
    """Return every name that could appear while the tokens in `start` are expanded.

    `bodies` has the tokens of each macro. If `##` is reached, the result also has the
    macros, and the names in `pasted`, that `##` could build from the reached tokens.
    """
    reached = closure(start, bodies)
    while PASTE in reached:
        unreached = (name for name in (*pasted, *bodies) if name not in reached)
        built = pasteable(unreached, reached)
        if not built:
            break
        reached |= closure(built, bodies)
    return reached


def pasteable(names: Iterable[str], words: Iterable[str]) -> list[str]:
    """Return those of `names` that the `##` operator could build by joining some of `words`."""
    pieces = {*words, *_DRIVERS_PIECES}
    lengths = sorted({len(piece) for piece in pieces})
    return [name for name in names if _is_made_of(name, pieces, lengths)]


def _is_made_of(name: str, pieces: set[str], lengths: Sequence[int]) -> bool:
    """Tell whether `name` is a series of `pieces`. `lengths` has their lengths, in order."""
    starts = [0]  # the places that a series can reach; the list grows as we go
    known = {0}
    for start in starts:
        if start == len(name) or _START_OF_OPEN_PIECE.match(name, start):
            return True
        for length in lengths:
            end = start + length
            if end > len(name):
                break
            if end not in known and name[start:end] in pieces:
                known.add(end)
                starts.append(end)
    return False
