"""Reads the tables of the macros that each tested driver predefines.

`scripts/probe_macros.py` makes the tables, with `probe_text` and `read_probe`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

# A macro's value is an integer, "function" if the macro takes arguments, or else "other".
Macros = Mapping[str, int | str]

DEFAULT = "default"  # the standard of a build that has no -cl-std
# The preprocessor's own operators. Unlike macros, they cannot be expanded into a string.
OPERATOR = re.compile(r"defined|_Pragma|__VA_\w+__|__(has|is)_\w+|__building_module")
_COMPILERS = Path(__file__).parents[1]
_PROBE_MESSAGE = re.compile(r"warning: .*?@(?!PROBE_)(\w+)@\((.*)\)")
_SMALL_INTEGER = re.compile(r"0|[1-9]\d{0,8}|0x[0-9A-Fa-f]{1,7}")


class MacroTable(NamedTuple):
    """The predefined macros of one tested driver."""

    features: frozenset[str]  # the features that the device listed
    options_win: bool  # whether -D overrides a macro from the driver's header
    standards: Mapping[str, Macros]  # for each standard that the driver accepts


@cache
def table(name: str) -> MacroTable:
    """Read the macro table in `compilers/<name>.json`."""
    fields = json.loads((_COMPILERS / f"{name}.json").read_bytes())
    common = fields["macros"]
    standards = {standard: common | own for standard, own in fields["standards"].items()}
    return MacroTable(frozenset(fields["features"]), fields["options win"], standards)


@cache
def known_names() -> frozenset[str]:
    """Return the name of every macro that any tested driver defines, under any standard."""
    names: set[str] = set()
    for file in _COMPILERS.glob("*/*.json"):
        for macros in table(f"{file.parent.name}/{file.stem}").standards.values():
            names.update(macros)
    return frozenset(names)


def probe_text(names: Iterable[str]) -> str:
    """Return OpenCL C that makes a driver log the value of each of `names` that it defines."""
    text = "#define PROBE_TEXT(x) #x\n#define PROBE_SPELL(x) PROBE_TEXT(x)\n"
    for name in names:
        value = '"()"' if OPERATOR.fullmatch(name) else f"PROBE_SPELL(({name}))"
        text += f'#ifdef {name}\n#pragma message("@{name}@" {value})\n#endif\n'
    return text


def read_probe(log: str) -> dict[str, int | str]:
    """Return the macros and their values from a driver's build log for `probe_text`."""
    return {name: _value(name, expanded) for name, expanded in _PROBE_MESSAGE.findall(log)}


def _value(name: str, expanded: str) -> int | str:
    """Turn the text that a macro expanded to into its value in a table."""
    if _SMALL_INTEGER.fullmatch(expanded):
        return int(expanded, 0)
    # A macro that takes arguments is not expanded without them.
    return "function" if expanded == name else "other"
