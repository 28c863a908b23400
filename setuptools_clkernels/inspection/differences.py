"""Describes how a missed program differs from a prebuilt one, and what the author can do."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..runtime.late import value_of
from ..runtime.options import Options
from ..runtime.store import StoredProgram

# A `#define` whose value is one word. A comment may follow.
_DEFINE = re.compile(r"#\s*define\s+(?P<name>\w+)\s+(?P<value>\S+)\s*(?:/[/*].*)?")
_NUMBER = re.compile(r"\d[\d.]*")
_MAX_LINES_SHOWN = 3
_MAX_CHARACTERS_SHOWN = 100
_SORT_ADVICE = "sort the values that the text is made from, and record again"


class Remedy(NamedTuple):
    """The advice that can be given for a miss."""

    text: str  # advice that works for any kind of difference
    may_be_late: bool  # whether late defines can help too


class Change(NamedTuple):
    """The value of a macro or a flag in the prebuilt program, and in the missed program."""

    old: str
    new: str


def describe_difference(
    stored: StoredProgram,
    stored_lines: Sequence[str],
    lines: Sequence[str],
    options: Options,
    main_text: str,
    remedy: Remedy,
) -> str:
    """Say how a missed program differs from the stored program, and give advice.

    `lines`, `options` and `main_text` belong to the missed program. `main_text` is its text
    without its headers.
    """
    removed = _lines_not_in(stored_lines, lines)
    added = _lines_not_in(lines, stored_lines)

    # A `#define` with a new value is reported as a changed macro, and not as changed lines.
    old_defines = _defines_in(removed)
    new_defines = _defines_in(added)
    changes = {
        name: Change(old_defines[name], new_defines[name])
        for name in old_defines
        if name in new_defines
    }
    removed = _without_defines_of(changes, removed)
    added = _without_defines_of(changes, added)
    changes |= option_changes(stored.options, options)

    opening = f"the nearest prebuilt program is {stored.names[0]}"
    phrases = [
        f"{name} is {change.new} here and {change.old} there"
        for name, change in changes.items()
    ]
    if changes and not removed and not added:
        # A macro that a header defines cannot be a late define.
        main_defines = _defines_in(lines_of(main_text))
        if any(name not in main_defines for name in new_defines):
            remedy = remedy._replace(may_be_late=False)
        advice = _advice_for_values(stored, changes, remedy)
        return f"{opening}: {', '.join(phrases)}; {advice}"

    phrases.append(_explain_text_change(stored_lines, lines, removed, added, remedy))
    sentence = f"{opening}: {', and '.join(phrases)}"
    return "\n  ".join([sentence, *_excerpt("-", removed), *_excerpt("+", added)])


def option_changes(old: Options, new: Options) -> dict[str, Change]:
    """Return the defines and flags that differ between two sets of options, by name."""
    before = _option_values(old)
    after = _option_values(new)
    changes = {}
    for name in before | after:
        change = Change(before.get(name, "absent"), after.get(name, "absent"))
        if change.old != change.new:
            changes[name] = change
    return changes


def lines_of(text: str) -> list[str]:
    """Split a text into stripped lines, leaving out blank lines and `#line` directives."""
    lines = [line.strip() for line in text.split("\n")]
    return [line for line in lines if line and not line.startswith("#line ")]


def without_numbers(text: str) -> str:
    """Replace every number in a text by 0, also inside names."""
    return _NUMBER.sub("0", text)


def _advice_for_values(
    stored: StoredProgram, changes: Mapping[str, Change], remedy: Remedy
) -> str:
    """Return the advice for a miss that differs only in the values of macros or flags."""
    late_names = {name for name, _value in stored.slots}
    are_all_late = changes.keys() <= late_names
    keep_their_types = all(_keeps_number_type(change) for change in changes.values())
    if remedy.may_be_late and keep_their_types and not are_all_late:
        setting = f"late-defines = {json.dumps(list(changes))}"
        return f"set {setting} or give --late-defines {','.join(changes)}, or {remedy.text}"
    return remedy.text


def _keeps_number_type(change: Change) -> bool:
    """Tell whether the old and the new value are both numbers of the same C type."""
    old = value_of(change.old)
    new = value_of(change.new)
    return old is not None and new is not None and old.type == new.type


def _explain_text_change(
    stored_lines: Sequence[str],
    lines: Sequence[str],
    removed: Sequence[str],
    added: Sequence[str],
    remedy: Remedy,
) -> str:
    """Name the kind of difference between two texts, and give the advice for that kind."""
    if stored_lines == lines:
        cause = "it differs only in white space, or in how it includes its headers"
        return f"{cause}; {remedy.text}"
    if sorted(stored_lines) == sorted(lines):
        cause = "it has the same lines in another order, as when code iterates over a set"
        return f"{cause}; {_SORT_ADVICE}"
    if removed and _sorted_words(removed) == _sorted_words(added):
        cause = "it has the same words in another order, as when code iterates over a set"
        return f"{cause}; {_SORT_ADVICE}"
    if without_numbers("\n".join(stored_lines)) == without_numbers("\n".join(lines)):
        cause = (
            f"sizes are written into its text: {len(added)} lines differ only in numbers"
        )
        ways = "arguments or late defines" if remedy.may_be_late else "arguments"
        return f"{cause}; pass them as {ways}, or {remedy.text}"
    return f"its text differs; {remedy.text}"


def _excerpt(sign: str, lines: Sequence[str]) -> list[str]:
    """Format the first few lines as in a diff, each after `sign`."""
    return [f"{sign} {line[:_MAX_CHARACTERS_SHOWN]}" for line in lines[:_MAX_LINES_SHOWN]]


def _option_values(options: Options) -> dict[str, str]:
    """Return the value of each define, and the word "given" for each flag."""
    return dict(options.defines) | dict.fromkeys(options.flags, "given")


def _lines_not_in(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    """Return the distinct lines of `lines` that `others` does not have, in order."""
    known = set(others)
    return [line for line in dict.fromkeys(lines) if line not in known]


def _sorted_words(lines: Iterable[str]) -> list[str]:
    return sorted(re.findall(r"\w+", " ".join(lines)))


def _defines_in(lines: Iterable[str]) -> dict[str, str]:
    """Return the value of each macro that these lines define as one word, by name."""
    defines = {}
    for line in lines:
        if match := _DEFINE.fullmatch(line):
            defines[match["name"]] = match["value"]
    return defines


def _without_defines_of(names: Collection[str], lines: Iterable[str]) -> list[str]:
    """Return the lines, leaving out each line that defines one of these macros."""
    kept = []
    for line in lines:
        match = _DEFINE.fullmatch(line)
        if not match or match["name"] not in names:
            kept.append(line)
    return kept
