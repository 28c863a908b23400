"""Reads the tables of what each tested driver predefines, from `scripts/probe_macros.py`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

# A macro's value is a whole number, "function" if it takes arguments, or "other".
Macros = Mapping[str, int | str]

DEFAULT = "default"  # the standard of a build with no -cl-std
# The preprocessor's own words, which cannot be spelled out as macros can.
OPERATOR = re.compile(r"defined|_Pragma|__VA_\w+__|__(has|is)_\w+|__building_module")
_COMPILERS = Path(__file__).parents[1]


class MacroTable(NamedTuple):
    features: frozenset[str]  # what the device listed
    options_win: bool  # whether -D overrides a macro of the driver's header
    standards: Mapping[str, Macros]  # only those that the driver takes


@cache
def table(name: str) -> MacroTable:
    """Read the table in `compilers/<name>.json`."""
    fields = json.loads((_COMPILERS / f"{name}.json").read_bytes())
    standards = {s: fields["macros"] | more for s, more in fields["standards"].items()}
    return MacroTable(frozenset(fields["features"]), fields["options win"], standards)


@cache
def known_names() -> frozenset[str]:
    """Return every name that some tested driver defines, under some standard."""
    tables = (table(f"{f.parent.name}/{f.stem}") for f in _COMPILERS.glob("*/*.json"))
    return frozenset(
        name for t in tables for macros in t.standards.values() for name in macros
    )


def probe_text(names: Iterable[str]) -> str:
    """Write a text that makes a driver's compiler log each of `names` that it defines."""
    text = "#define PROBE_TEXT(x) #x\n#define PROBE_SPELL(x) PROBE_TEXT(x)\n"
    for name in names:
        value = '"()"' if OPERATOR.fullmatch(name) else f"PROBE_SPELL(({name}))"
        text += f'#ifdef {name}\n#pragma message("@{name}@" {value})\n#endif\n'
    return text


def read_probe(log: str) -> dict[str, int | str]:
    messages = re.findall(r"warning: .*?@(?!PROBE_)(\w+)@\((.*)\)", log)
    return {name: _value(name, spelled) for name, spelled in messages}


def _value(name: str, spelled: str) -> int | str:
    if re.fullmatch(r"0|[1-9]\d{0,8}|0x[0-9A-Fa-f]{1,7}", spelled):
        return int(spelled, 0)
    return "function" if spelled == name else "other"
