"""Works out which headers `#include MACRO` can name.

A macro may have several definitions, and the device may decide which one applies. So this
module tries every combination, and the caller lets the real preprocessor choose.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..errors import SourceError

INCLUDE_DEPTH = 64  # how deeply headers, or macros, may be nested
COMPUTED_INCLUDE_STEPS = 20_000  # how many tokens one `#include MACRO` may expand in all

# A string, a character, a word, `##`, or any other single character.
_TOKEN = r""""[^"]*"?|'[^']*'?|\w+|##|\S"""
# A name, parameters in parentheses if there are any, and a body.
_DEFINITION = r"(\w*)(?:\(([^)]*)\))?(.*)"

# Which definition of each macro applies. Definitions are numbered from 1.
Choice = dict[str, int]
UNDEFINED = 0  # in place of the number of a definition


class Macro(NamedTuple):
    """One definition of a macro."""

    name: str
    parameters: str | None  # None if the macro takes no arguments
    body: str

    @classmethod
    def parse(cls, definition: str) -> "Macro":
        """Parse the text that follows `#define`."""
        match = re.match(_DEFINITION, definition)
        assert match  # every part of the pattern is optional
        return cls(match[1], match[2], match[3].strip())


class _UndecidedError(Exception):
    """The expansion needs a macro for which no definition has been chosen yet."""


def possible_expansions(
    expression: str, macros: Mapping[str, Sequence[Macro]]
) -> Iterator[tuple[Choice, str]]:
    """Yield each choice of macro definitions, and the text that `expression` then expands to.

    `macros` lists the definitions of each macro. Raises SourceError if there are too many.
    """
    expander = _Expander(macros)
    pending: list[Choice] = [{}]
    while pending:
        choice = pending.pop()
        expander.choice = choice
        try:
            tokens = expander.expand(_tokens(expression), ())
        except _UndecidedError as undecided:
            (name,) = undecided.args
            for number in range(len(macros[name]) + 1):
                pending.append({**choice, name: number})
        else:
            yield choice, "".join(tokens)


def _tokens(text: str) -> list[str]:
    """Split a text into tokens, and stop as soon as there are more than the limit."""
    matches = islice(re.finditer(_TOKEN, text), COMPUTED_INCLUDE_STEPS + 1)
    return [token[0] for token in matches]


class _Expander:
    """Expands macros as a preprocessor does, with the definitions that `choice` selects."""

    def __init__(self, macros: Mapping[str, Sequence[Macro]]) -> None:
        self.macros = macros
        self.choice: Choice = {}
        self.steps = 0  # counted over all choices

    def expand(self, tokens: list[str], active: tuple[str, ...]) -> list[str]:
        """Return `tokens` with their macros expanded.

        `active` names the macros that are being expanded already. As in C, they stay as they are.
        """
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
            macro = None if token in active else self._chosen_definition(token)
            if macro is None or _lacks_arguments(macro, rest):
                result.append(token)
            else:
                body = self._substitute(macro, rest, active)
                result += self.expand(body, (*active, token))
        return result

    def _chosen_definition(self, name: str) -> Macro | None:
        if name not in self.macros:
            return None
        if name not in self.choice:
            raise _UndecidedError(name)
        number = self.choice[name]
        if number == UNDEFINED:
            return None
        return self.macros[name][number - 1]

    def _substitute(
        self, macro: Macro, rest: list[str], active: tuple[str, ...]
    ) -> list[str]:
        """Return a macro's body with its arguments filled in. They are removed from `rest`."""
        arguments = {}
        if macro.parameters is not None:
            names = re.findall(r"\w+", macro.parameters)
            arguments = dict(zip(names, _take_arguments(rest), strict=False))
        body = _tokens(macro.body)
        result: list[str] = []
        neighbours = zip(["", *body], body, [*body[1:], ""], strict=False)
        for before, token, after in neighbours:
            tokens = arguments.get(token, [token])
            if before == "#":  # a string replaces the `#`
                result[-1:] = ['"' + "".join(tokens) + '"']
            elif before == "##":  # one token replaces the `##` and its left operand
                pasted = "".join(result[-2:-1] + tokens[:1])
                result[-2:] = [pasted, *tokens[1:]]
            elif token in arguments and after != "##":
                result += self.expand(tokens, active)
            else:  # an empty argument still needs a token, as the left operand of `##`
                result += tokens or [""]
        return result


def _lacks_arguments(macro: Macro, following: list[str]) -> bool:
    """Tell whether a macro needs arguments, but no parenthesis follows its name."""
    return macro.parameters is not None and following[:1] != ["("]


def _take_arguments(tokens: list[str]) -> list[list[str]]:
    """Remove an argument list in parentheses from the front of `tokens`, and return it."""
    arguments: list[list[str]] = [[]]
    depth = 0
    del tokens[0]
    while tokens:
        token = tokens.pop(0)
        if token == ")" and depth == 0:
            break
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
        if token == "," and depth == 0:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments
