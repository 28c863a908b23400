"""Turns TOML values into the model's types, and lists every problem on the way."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import is_dataclass
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from .model import Rule, keys_of, required_keys

_KINDS = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "an array",
    dict: "a table",
}


def alternatives(hint: Any, rule: Rule | None = None) -> list[tuple[Any, Rule | None]]:
    """List the plain types that an annotation allows, each with its rule."""
    if get_origin(hint) is Annotated:
        inner, *notes = get_args(hint)
        return alternatives(inner, next((n for n in notes if type(n) is Rule), rule))
    if get_origin(hint) in (Union, UnionType):
        members = (member for member in get_args(hint) if member is not NoneType)
        return [pair for member in members for pair in alternatives(member, rule)]
    return [(hint, rule)]


def toml_type(hint: Any) -> Any:
    if is_dataclass(hint) or get_origin(hint) is Mapping:
        return dict
    return list if get_origin(hint) is tuple else hint


def key_path(parent: str, key: str) -> str:
    return f"{parent}.{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else json.dumps(key)}"


def convert(value: object, hint: Any, where: str, problems: list[str]) -> Any:
    """Convert `value` to what `hint` describes. The result counts only if no problem is added."""
    allowed = alternatives(hint)
    for plain, rule in allowed:
        if type(value) is toml_type(plain) and (not rule or _obeys(value, rule)):
            return _convert_parts(value, plain, where, problems)
    expected = (r.expected if r else _KINDS[toml_type(p)] for p, r in allowed)
    shown = json.dumps(value, default=str, ensure_ascii=False)
    remedy = ""
    if isinstance(value, str) and toml_type(allowed[0][0]) is list:
        remedy = f"; write [{shown}]"
    problems.append(f"{where} must be {' or '.join(expected)}, not {shown:.80}{remedy}")
    return None


def _obeys(value: Any, rule: Rule) -> bool:
    keywords = rule.keywords
    if isinstance(value, int):
        return bool(value >= keywords["minimum"])
    shortest = keywords.get("minLength", keywords.get("minItems", 0))
    return bool(
        shortest <= len(value) <= keywords.get("maxItems", len(value))
        and ("pattern" not in keywords or re.fullmatch(keywords["pattern"], value))
    )


def _convert_parts(value: Any, hint: Any, where: str, problems: list[str]) -> Any:
    if is_dataclass(hint):
        return _convert_table(value, hint, where, problems)
    if isinstance(value, list):
        return tuple(
            convert(item, get_args(hint)[0], f"{where}[{number}]", problems)
            for number, item in enumerate(value)
        )
    if isinstance(value, dict):
        return {
            key: convert(item, get_args(hint)[1], key_path(where, key), problems)
            for key, item in value.items()
        }
    return value


def _convert_table(
    table: dict[str, object], model: Any, where: str, problems: list[str]
) -> Any:
    hints, before, arguments = keys_of(model), len(problems), {}
    for key, value in table.items():
        path = key_path(where, key)
        if key in hints:
            arguments[key.replace("-", "_")] = convert(value, hints[key], path, problems)
        elif close := get_close_matches(key, hints, 1):
            problems.append(f"{path} is not a known key; did you mean {close[0]!r}?")
        else:
            problems.append(f"{path} is not a known key; use {', '.join(hints)}")
    problems.extend(
        f"{where} needs the key {key!r}" for key in required_keys(model) if key not in table
    )
    return model(**arguments) if len(problems) == before else None
