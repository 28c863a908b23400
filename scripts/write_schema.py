"""Writes the JSON schema of `[tool.clkernels]` anew, from the model of the settings."""

from __future__ import annotations

import json
from dataclasses import is_dataclass
from typing import Any, get_args

from setuptools_clkernels.config.model import Doc, Settings, keys_of, required_keys
from setuptools_clkernels.config.validation import alternatives, toml_type
from setuptools_clkernels.pyproject import SCHEMA_FILE

_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
}


def generate_schema() -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$id": "urn:setuptools-clkernels:schema",
        "description": "The [tool.clkernels] table of setuptools-clkernels.",
        **_schema(Settings),
    }


def _schema(hint: Any) -> dict[str, Any]:
    choices = [
        {**_plain_schema(plain), **(rule.keywords if rule else {})}
        for plain, rule in alternatives(hint)
    ]
    schema = choices[0] if len(choices) == 1 else {"anyOf": choices}
    doc = next((note for note in get_args(hint) if isinstance(note, Doc)), None)
    return {"description": doc, **schema} if doc else schema


def _plain_schema(hint: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _JSON_TYPES[toml_type(hint)]}
    if is_dataclass(hint):
        schema["additionalProperties"] = False
        schema["required"] = required_keys(hint)
        schema["properties"] = {k: _schema(v) for k, v in keys_of(hint).items()}
    elif toml_type(hint) is dict:
        schema["additionalProperties"] = _schema(get_args(hint)[1])
    elif toml_type(hint) is list:
        schema["items"] = _schema(get_args(hint)[0])
    return schema


if __name__ == "__main__":
    SCHEMA_FILE.write_bytes(json.dumps(generate_schema(), indent=2).encode() + b"\n")
