"""Decides whether a program has a real mistake, or may be valid on some other device.

An error counts as a mistake if it is on the same line for every tested driver, whatever
values the device's macros have, and no extension could explain it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...project.programs import SourceProgram
from ..clang.conditions import Outline, reachable_names, tokens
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
_DRIVER_NAME = re.compile(r"(_|CLK)_\w+")
# This is for functions and types only. A variable such as img_width belongs to the author.
_VENDOR_NAME = re.compile(r"(intel|amd|arm|qcom|img|nv|cl|sub_group)_\w+")
_ENABLED_EXTENSION = re.compile(r"OPENCL\s+EXTENSION\s+(\w+)\s*:\s*enable")
_MOST_MACROS = 24  # the limit on how many macros are varied one by one
_TRIED_VALUES = (None, 1, 99999)  # None is undefined


def plain_mistake(program: SourceProgram, toolbox: Toolbox) -> str | None:
    """Return clang's log if no device can build the program, and otherwise None."""
    with toolbox.scratch() as folder:
        try:
            logs = _logs(Clang(toolbox), program, folder)
            return _log_of_common_error(logs, program)
        except (NoArtifact, MissingToolError):
            return None


def _log_of_common_error(logs: Iterable[str], program: SourceProgram) -> str | None:
    """Return the first log, shortened, if all logs have an error on the same line."""
    first_log = ""
    common: set[str] | None = None
    for log in logs:
        locations = {
            error.location
            for error in source_errors(log)
            if not _may_be_driver_specific(error.message, program)
        }
        if common is None:
            first_log = log
            common = locations
        else:
            common &= locations
        if not common:
            return None
    return short_log(first_log) or None


def _logs(clang: Clang, program: SourceProgram, folder: Path) -> Iterator[str]:
    """Yield the program's errors for each driver, and then for other values of device macros.

    An empty log means that there was no error.
    """
    widest = drivers.widest(program.options)
    for dialect in drivers.all_for(program.options):
        may_hide = dialect.name == widest.name
        yield FrontEnd(clang, program, dialect, folder).errors(may_hide=may_hide)

    front_end = FrontEnd(clang, program, widest, folder)
    names = _tested_device_macros(program)
    if not names:
        return
    groups = [names]  # first all together, and then one at a time
    groups += [[name] for name in names[:_MOST_MACROS]]
    for group in groups:
        for value in _TRIED_VALUES:
            settings = "".join(_setting(name, value) for name in group)
            yield front_end.errors(settings)
    if len(names) > _MOST_MACROS:
        yield ""  # one of the settings that were not tried may be free of errors


def _tested_device_macros(program: SourceProgram) -> list[str]:
    """List the macros in the program's `#if` conditions that a driver may define."""
    outline = Outline(program.text)
    conditions = " ".join(outline.conditions().values())
    names = []
    for name in reachable_names(tokens(conditions), outline.bodies, known_names()):
        may_be_predefined = name in known_names() or re.fullmatch(RESERVED, name)
        if may_be_predefined and not THE_SAME_EVERYWHERE.fullmatch(name):
            names.append(name)
    return sorted(names)


def _setting(name: str, value: int | None) -> str:
    """Return directives that give a macro a value, or that undefine it if `value` is None."""
    if value is None:
        return f"#undef {name}\n"
    parameters = "(...)" if name.startswith(("__has_", "__is_")) else ""
    return f"#undef {name}\n#define {name}{parameters} {value}\n"


def _may_be_driver_specific(message: str, program: SourceProgram) -> bool:
    """Tell whether an error is about an undeclared name that some driver may declare."""
    undeclared = _UNDECLARED.search(message)
    if not undeclared:
        return False
    name = undeclared[1]
    if name in known_names() or _DRIVER_NAME.fullmatch(name):
        return True
    is_function_or_type = name.endswith("_t") or re.search(rf"\b{name}\s*\(", program.text)
    if is_function_or_type and _VENDOR_NAME.fullmatch(name):
        return True
    # An extension that we do not know could declare any name.
    enabled = set(_ENABLED_EXTENSION.findall(program.text))
    return bool(enabled - known_names() - {"cl_amd_fp64"})
