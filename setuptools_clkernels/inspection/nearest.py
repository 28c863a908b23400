"""Explains a miss by the prebuilt program that is most like it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from ..project.programs import SourceProgram, label
from ..runtime.source.late import value_of
from ..runtime.source.options import Options
from ..runtime.store.entries import ProgramRecord
from ..runtime.store.index import Index

_DEFINE = re.compile(r"#\s*define\s+(\w+)\s+(\S+)\s*(?:/[/*].*)?")
_LEAST_LIKENESS = 0.3
_SHOWN = 3  # lines


class Nearest:
    def __init__(self, index: Index) -> None:
        self.index = index

    @cached_property
    def _programs(self) -> list[tuple[ProgramRecord, dict[str, None]]]:
        records = list(self.index.programs())
        texts = {
            name: _lines(self.index.read(name).decode())
            for name in {r.text for r in records}
        }
        return [(record, texts[record.text]) for record in records]

    def explain(self, program: SourceProgram, own_text: str, remedy: str) -> str:
        """What differs, and the setting that mends it.

        `own_text` is the program's without its headers. `remedy` mends any difference.
        """
        lines = _lines(program.text)

        def likeness(pair: tuple[ProgramRecord, dict[str, None]]) -> tuple[float, int]:
            shared = len(lines.keys() & pair[1].keys()) / max(len(lines | pair[1]), 1)
            return shared, -len(_option_changes(pair[0].options, program.options))

        best = max(self._programs, key=likeness, default=None)
        if best is None or likeness(best)[0] < _LEAST_LIKENESS:
            return f"nothing like it is prebuilt; {remedy}"
        record, known = best
        removed = [line for line in known if line not in lines]
        added = [line for line in lines if line not in known]
        old, new = _defines(removed), _defines(added)
        changes = {name: (old[name], new[name]) for name in old if name in new}
        other_lines = [
            f"\n  {sign} {line:.100}"
            for sign, own in (("-", removed), ("+", added))
            for line in [line for line in own if not _defines([line]).keys() & changes][
                :_SHOWN
            ]
        ]
        changes |= _option_changes(record.options, program.options)
        name = record.names[0]
        if other_lines or not changes:
            told = "".join(f"{change}, and " for change in _told(changes))
            return (
                f"the nearest prebuilt program is {name}: {told}its text differs; "
                f"{remedy}{''.join(other_lines)}"
            )
        in_headers = new.keys() - _defines(list(_lines(own_text))).keys()
        if not in_headers:
            remedy = _with_late_defines(record, changes, remedy)
        return _sentence(name, changes, remedy)


def describe_options(
    name: str, variants: Sequence[ProgramRecord], options: Options, remedy: str
) -> str:
    """The same for a declared kernel, of which only the options can differ."""
    record = min(variants, key=lambda own: len(_option_changes(own.options, options)))
    changes = _option_changes(record.options, options)
    remedy = _with_late_defines(record, changes, remedy)
    return _sentence(label(name, record.options), changes, remedy)


def _with_late_defines(
    record: ProgramRecord, changes: Mapping[str, tuple[str, str]], remedy: str
) -> str:
    values = [list(map(value_of, pair)) for pair in changes.values()]
    are_alike = all(old and new and old.type == new.type for old, new in values)
    if are_alike and changes.keys() - dict(record.slots).keys():
        return f"set late-defines = {json.dumps(list(changes))}, or {remedy}"
    return remedy


def _sentence(name: str, changes: Mapping[str, tuple[str, str]], remedy: str) -> str:
    return f"the nearest prebuilt program is {name}: {', '.join(_told(changes))}; {remedy}"


def _told(changes: Mapping[str, tuple[str, str]]) -> list[str]:
    return [f"{name} is {new} here and {old} there" for name, (old, new) in changes.items()]


def _option_changes(old: Options, new: Options) -> dict[str, tuple[str, str]]:
    before, after = (
        {**dict(o.defines), **dict.fromkeys(o.flags, "given")} for o in (old, new)
    )
    pairs = {n: (before.get(n, "absent"), after.get(n, "absent")) for n in before | after}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _lines(text: str) -> dict[str, None]:
    """An ordered set, without what the writing-in of headers adds."""
    lines = (line.strip() for line in text.split("\n"))
    return dict.fromkeys(line for line in lines if line and not line.startswith("#line "))


def _defines(lines: Sequence[str]) -> dict[str, str]:
    return {found[1]: found[2] for found in map(_DEFINE.fullmatch, lines) if found}
