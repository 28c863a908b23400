"""Works out which headers `#include MACRO` can name.

Which definition of a macro is in force may depend on the device, so every
combination is tried, and the caller lets the real preprocessor choose.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..errors import SourceError

INCLUDE_DEPTH = 64
COMPUTED_INCLUDE_STEPS = 20_000

_TOKEN = r""""[^"]*"?|'[^']*'?|\w+|##|\S"""

# For each macro consulted, the number of its definition: from 1, or 0 for none.
Choice = dict[str, int]


class Macro(NamedTuple):
    name: str
    parameters: str | None
    body: str

    @classmethod
    def parse(cls, definition: str) -> Macro:
        match = re.match(r"(\w*)(?:\(([^)]*)\))?(.*)", definition)
        assert match  # every part is optional
        return cls(match[1], match[2], match[3].strip())


class _UndecidedError(Exception):
    """The expansion needs a macro that the choice does not cover yet."""


def spellings(
    expression: str, macros: Mapping[str, Sequence[Macro]]
) -> Iterator[tuple[Choice, str]]:
    """Yield each choice of definitions, with what `expression` expands to under it."""
    expander = _Expander(macros)
    pending: list[Choice] = [{}]
    while pending:
        expander.choice = choice = pending.pop()
        try:
            tokens = expander.expand(_tokens(expression), ())
        except _UndecidedError as undecided:
            (name,) = undecided.args
            pending += ({**choice, name: n} for n in range(len(macros[name]) + 1))
        else:
            yield choice, "".join(tokens)


def _tokens(text: str) -> list[str]:
    matches = islice(re.finditer(_TOKEN, text), COMPUTED_INCLUDE_STEPS + 1)
    return [token[0] for token in matches]


class _Expander:
    def __init__(self, macros: Mapping[str, Sequence[Macro]]) -> None:
        self.macros = macros
        self.choice: Choice = {}
        self.steps = 0

    def expand(self, tokens: list[str], active: tuple[str, ...]) -> list[str]:
        self.steps += len(tokens) + 1
        if self.steps > COMPUTED_INCLUDE_STEPS or len(active) > INCLUDE_DEPTH:
            raise SourceError(
                "an `#include MACRO` has too many possible expansions; "
                "name the headers in #if branches instead"
            )
        result: list[str] = []
        rest = list(tokens)
        while rest:
            token = rest.pop(0)
            macro = None if token in active else self._definition(token)
            if macro is None or (macro.parameters is not None and rest[:1] != ["("]):
                result.append(token)
            else:
                body = self._substitute(macro, rest, active)
                result += self.expand(body, (*active, token))
        return result

    def _definition(self, name: str) -> Macro | None:
        if name not in self.macros:
            return None
        if name not in self.choice:
            raise _UndecidedError(name)
        number = self.choice[name]
        return self.macros[name][number - 1] if number else None

    def _substitute(
        self, macro: Macro, rest: list[str], active: tuple[str, ...]
    ) -> list[str]:
        arguments = {}
        if macro.parameters is not None:
            names = re.findall(r"\w+", macro.parameters)
            arguments = dict(zip(names, _take_arguments(rest), strict=False))
        body = _tokens(macro.body)
        result: list[str] = []
        neighbours = zip(["", *body], body, [*body[1:], ""], strict=False)
        for before, token, after in neighbours:
            tokens = arguments.get(token, [token])
            if before == "#":
                result[-1:] = ['"' + "".join(tokens) + '"']
            elif before == "##":
                result[-2:] = ["".join(result[-2:-1] + tokens[:1]), *tokens[1:]]
            elif token in arguments and after != "##":
                result += self.expand(tokens, active)
            else:
                result += tokens or [""]
        return result


def _take_arguments(tokens: list[str]) -> list[list[str]]:
    """Remove a parenthesised argument list from the front of `tokens`."""
    arguments: list[list[str]] = [[]]
    depth = 0
    del tokens[0]
    while tokens and ((token := tokens.pop(0)) != ")" or depth):
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments
