"""Says how a program differs from a prebuilt one, and what would mend that."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..project.programs import label
from ..runtime.late import value_of
from ..runtime.options import Options
from ..runtime.store import ProgramRecord

_DEFINE = re.compile(r"#\s*define\s+(\w+)\s+(\S+)\s*(?:/[/*].*)?")
_SHOWN = 3  # lines


class Remedy(NamedTuple):
    text: str  # what mends any difference
    may_be_late: bool  # the device's target takes late defines


def lines_of(text: str) -> list[str]:
    """Without blank ones, and without what the writing-in of headers adds."""
    lines = map(str.strip, text.split("\n"))
    return [line for line in lines if line and not line.startswith("#line ")]


def without_numbers(text: str) -> str:
    return re.sub(r"\d[\d.]*", "0", text)


def describe_texts(
    record: ProgramRecord,
    known: Sequence[str],
    lines: Sequence[str],
    options: Options,
    main_text: str,
    remedy: Remedy,
) -> str:
    """Say how a program with `lines` differs from `record`, which has the lines `known`.

    `main_text` is the program's text without its headers.
    """
    removed, added = _lacking(known, lines), _lacking(lines, known)
    old, new = _defines(removed), _defines(added)
    changes = {name: (old[name], new[name]) for name in old if name in new}
    removed, added = (
        [line for line in own if not _defines([line]).keys() & changes]
        for own in (removed, added)
    )
    changes |= option_changes(record.options, options)
    if changes and not (removed or added):
        if not new.keys() <= _defines(lines_of(main_text)).keys():  # a header sets one
            remedy = remedy._replace(may_be_late=False)
        return _sentence(record.names[0], changes, _advice(record, changes, remedy))
    cause, advice = "its text differs", remedy.text
    if known == lines:
        cause = "it differs only in blank space, or in how it includes its headers"
    elif sorted(known) == sorted(lines):
        cause = "it has the same lines in another order, as when code iterates over a set"
        advice = "sort what the text is made from, and record again"
    elif sorted(_words(removed)) == sorted(_words(added)) and removed:
        cause = "it has the same words in another order, as when code iterates over a set"
        advice = "sort what the text is made from, and record again"
    elif without_numbers("\n".join(known)) == without_numbers("\n".join(lines)):
        cause = (
            f"sizes are written into its text: {len(added)} lines differ in numbers alone"
        )
        late = " or late defines" if remedy.may_be_late else ""
        advice = f"pass them as arguments{late}, or {advice}"
    told = "".join(f"{change}, and " for change in _told(changes))
    shown = (
        f"\n  {sign} {line:.100}"
        for sign, own in (("-", removed), ("+", added))
        for line in own[:_SHOWN]
    )
    sentence = f"the nearest prebuilt program is {record.names[0]}: {told}{cause}; {advice}"
    return sentence + "".join(shown)


def describe_options(
    name: str, record: ProgramRecord, options: Options, remedy: Remedy
) -> str:
    """Say how a declared kernel's options differ from those of a prebuilt variant."""
    changes = option_changes(record.options, options)
    return _sentence(label(name, record.options), changes, _advice(record, changes, remedy))


def _advice(
    record: ProgramRecord, changes: Mapping[str, tuple[str, str]], remedy: Remedy
) -> str:
    values = [list(map(value_of, pair)) for pair in changes.values()]
    are_alike = all(old and new and old.type == new.type for old, new in values)
    if remedy.may_be_late and are_alike and changes.keys() - dict(record.slots).keys():
        return f"set late-defines = {json.dumps(list(changes))}, or {remedy.text}"
    return remedy.text


def _sentence(name: str, changes: Mapping[str, tuple[str, str]], remedy: str) -> str:
    return f"the nearest prebuilt program is {name}: {', '.join(_told(changes))}; {remedy}"


def _told(changes: Mapping[str, tuple[str, str]]) -> list[str]:
    return [f"{name} is {new} here and {old} there" for name, (old, new) in changes.items()]


def option_changes(old: Options, new: Options) -> dict[str, tuple[str, str]]:
    before, after = (
        {**dict(o.defines), **dict.fromkeys(o.flags, "given")} for o in (old, new)
    )
    pairs = {n: (before.get(n, "absent"), after.get(n, "absent")) for n in before | after}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _lacking(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    known = set(others)
    return [line for line in dict.fromkeys(lines) if line not in known]


def _words(lines: Iterable[str]) -> list[str]:
    return re.findall(r"\w+", " ".join(lines))


def _defines(lines: Sequence[str]) -> dict[str, str]:
    return {found[1]: found[2] for found in map(_DEFINE.fullmatch, lines) if found}
