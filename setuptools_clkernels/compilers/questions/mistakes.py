"""Tells a plain mistake from a program that is valid on some other device.

A mistake is an error that stands at the same place for every tested driver, whatever
the device's macros are, and that no extension could explain.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ...project.programs import SourceProgram
from ..clang.conditions import Outline, expression_of, reach, tokens
from ..clang.dialects import RESERVED, THE_SAME_EVERYWHERE
from ..clang.front_end import FrontEnd
from ..clang.macro_tables import known_names
from ..clang.tool import Clang, short_log, source_errors
from ..errors import MissingToolError, NoArtifact
from ..toolbox import Toolbox
from . import drivers

_UNDECLARED = re.compile(
    r"(?:undeclared \w+|unknown type name|function for call to) '(\w+)'"
)
_OF_A_DRIVER = re.compile(r"(_|CLK)_\w+")
# Of functions and types only: a variable such as img_width is the author's.
_OF_A_VENDOR = re.compile(r"(intel|amd|arm|qcom|img|nv|cl|sub_group)_\w+")
_ENABLED = re.compile(r"OPENCL\s+EXTENSION\s+(\w+)\s*:\s*enable")
_MOST_NAMES = 24  # that are varied one by one


def plain_mistake(program: SourceProgram, toolbox: Toolbox) -> str | None:
    """Return the log of a mistake, or None if some device may accept the program."""
    first_log, common = "", None
    with toolbox.scratch() as folder:
        try:
            for log in _logs(Clang(toolbox), program, folder):
                errors = {e for e in source_errors(log) if not _is_excused(e[1], program)}
                first_log, common = first_log or log, errors if common is None else common
                common = {e for e in common if e[0] in {place for place, _ in errors}}
                if not common:
                    return None
        except (NoArtifact, MissingToolError):
            return None
    return short_log(first_log) or None


def _logs(clang: Clang, program: SourceProgram, folder: Path) -> Iterator[str]:
    widest = drivers.widest(program.options)
    for dialect in drivers.all_for(program.options):
        may_hide = dialect.name == widest.name
        yield FrontEnd(clang, program, dialect, folder).errors(may_hide=may_hide)
    front_end = FrontEnd(clang, program, widest, folder)
    names = _tested_names(program)
    for chosen in [names, *([name] for name in names[:_MOST_NAMES])] if names else []:
        for value in (None, 1, 99999):
            settings = "".join(_setting(name, value) for name in chosen)
            yield front_end.errors(settings)
    if len(names) > _MOST_NAMES:
        yield ""  # too many devices to rule them all out


def _tested_names(program: SourceProgram) -> list[str]:
    outline = Outline(program.text)
    places = (place for chain in outline.chains.values() for place in chain.branches)
    conditions = " ".join(expression_of(outline.directives[p]) or "" for p in places)
    return sorted(
        name
        for name in reach(tokens(conditions), outline.bodies, known_names())
        if (name in known_names() or re.fullmatch(RESERVED, name))
        and not THE_SAME_EVERYWHERE.fullmatch(name)
    )


def _setting(name: str, value: int | None) -> str:
    head = f"{name}(...)" if name.startswith(("__has_", "__is_")) else name
    return f"#undef {name}\n" + (f"#define {head} {value}\n" if value else "")


def _is_excused(error: str, program: SourceProgram) -> bool:
    """Tell whether a driver could know a name that clang does not."""
    if not (undeclared := _UNDECLARED.search(error)):
        return False
    unknown_extensions = (
        set(_ENABLED.findall(program.text)) - known_names() - {"cl_amd_fp64"}
    )
    name = undeclared[1]
    is_function_or_type = name.endswith("_t") or re.search(rf"\b{name}\s*\(", program.text)
    return bool(
        name in known_names()
        or _OF_A_DRIVER.fullmatch(name)
        or (is_function_or_type and _OF_A_VENDOR.fullmatch(name))
        or unknown_extensions
    )
