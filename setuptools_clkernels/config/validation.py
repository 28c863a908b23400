"""Validates TOML values and converts them to the types in `model`.

Validation does not stop at the first problem, so that the user sees all problems at once.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from .model import Rule, keys_of, required_keys

_TYPE_NAMES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "an array",
    dict: "a table",
}
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")  # a key that needs no quotes in TOML
_MAX_CHARACTERS_SHOWN = 80


class Alternative(NamedTuple):
    """One type that a setting may have, and the rule for values of that type."""

    hint: Any  # neither a union nor `Annotated`
    rule: Rule | None

    @property
    def description(self) -> str:
        """The words for the accepted values in an error message, such as "a path"."""
        if self.rule:
            return self.rule.expected
        return _TYPE_NAMES[toml_type(self.hint)]

    def accepts(self, value: object) -> bool:
        """Tell whether a value has this type and obeys the rule. Its items are not checked."""
        if type(value) is not toml_type(self.hint):
            return False
        return self.rule is None or _obeys(value, self.rule)


def alternatives(hint: Any, rule: Rule | None = None) -> list[Alternative]:
    """Split a type annotation into the types that it allows, leaving out None.

    `rule` applies to each type that is not annotated with a rule of its own.
    """
    origin = get_origin(hint)
    if origin is Annotated:
        inner, *notes = get_args(hint)
        own_rules = [note for note in notes if type(note) is Rule]
        return alternatives(inner, own_rules[0] if own_rules else rule)
    if origin in (Union, UnionType):
        allowed = []
        for member in get_args(hint):
            if member is not NoneType:
                allowed += alternatives(member, rule)
        return allowed
    return [Alternative(hint, rule)]


def toml_type(hint: Any) -> Any:
    """Return the Python type that the TOML parser uses for a setting of the type `hint`."""
    if is_dataclass(hint) or get_origin(hint) is Mapping:
        return dict
    if get_origin(hint) is tuple:
        return list
    return hint


def key_path(parent: str, key: str) -> str:
    """Join a table's dotted name and a key, quoting the key if TOML requires that."""
    if not _BARE_KEY.fullmatch(key):
        key = json.dumps(key)
    return f"{parent}.{key}"


def convert(value: object, hint: Any, where: str, problems: list[str]) -> Any:
    """Validate a TOML value, and return it converted to the type `hint`.

    A message for each problem is appended to `problems`, and names the value as `where`.
    If there was a problem, the result is incomplete and must not be used.
    """
    allowed = alternatives(hint)
    for alternative in allowed:
        if alternative.accepts(value):
            return _convert_items(value, alternative.hint, where, problems)
    problems.append(_wrong_value_message(value, allowed, where))
    return None


def _wrong_value_message(value: object, allowed: Sequence[Alternative], where: str) -> str:
    expected = " or ".join(alternative.description for alternative in allowed)
    shown = json.dumps(value, default=str, ensure_ascii=False)
    message = f"{where} must be {expected}, not {shown[:_MAX_CHARACTERS_SHOWN]}"
    if isinstance(value, str) and toml_type(allowed[0].hint) is list:
        message += f"; write [{shown}]"
    return message


def _obeys(value: Any, rule: Rule) -> bool:
    """Tell whether a number, a string or a list satisfies a rule's JSON Schema keywords."""
    keywords = rule.keywords
    if isinstance(value, int):
        return bool(value >= keywords["minimum"])
    if len(value) < keywords.get("minLength", keywords.get("minItems", 0)):
        return False
    if "maxItems" in keywords and len(value) > keywords["maxItems"]:
        return False
    if "pattern" in keywords:
        return bool(re.fullmatch(keywords["pattern"], value))
    return True


def _convert_items(value: Any, hint: Any, where: str, problems: list[str]) -> Any:
    """Convert each item of an array or a table. Any other value is returned as it is."""
    if is_dataclass(hint):
        return _convert_to_dataclass(value, hint, where, problems)
    if isinstance(value, list):
        item_hint = get_args(hint)[0]
        return tuple(
            convert(item, item_hint, f"{where}[{number}]", problems)
            for number, item in enumerate(value)
        )
    if isinstance(value, dict):
        _key_hint, item_hint = get_args(hint)
        return {
            key: convert(item, item_hint, key_path(where, key), problems)
            for key, item in value.items()
        }
    return value


def _convert_to_dataclass(
    table: dict[str, object], model: Any, where: str, problems: list[str]
) -> Any:
    """Return an instance of the dataclass `model`, or None if the table has a problem."""
    hints = keys_of(model)
    problems_before = len(problems)
    arguments = {}
    for key, value in table.items():
        path = key_path(where, key)
        if key in hints:
            arguments[key.replace("-", "_")] = convert(value, hints[key], path, problems)
        elif similar := get_close_matches(key, hints, n=1):
            problems.append(f"{path} is not a known key; did you mean {similar[0]!r}?")
        else:
            problems.append(f"{path} is not a known key; use {', '.join(hints)}")
    for key in required_keys(model):
        if key not in table:
            problems.append(f"{where} needs the key {key!r}")
    if len(problems) > problems_before:
        return None
    return model(**arguments)
