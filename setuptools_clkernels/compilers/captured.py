"""What a capture requires of a device, since the driver compiled it with its own macros."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from ..project.captures import Capture
from ..project.programs import SourceProgram
from ..runtime.expansion.directives import scan
from ..runtime.store import Requirements
from .base import NotTried
from .clang.conditions import reach, tokens
from .clang.dialects import (
    COME_WITH,
    FEATURE,
    RESERVED,
    THE_SAME_EVERYWHERE,
    Dialect,
    Environment,
)
from .clang.front_end import FrontEnd, is_modelled
from .clang.macro_tables import known_names

_CLOCK = {"__DATE__", "__TIME__", "__TIMESTAMP__"}


def macros_in_reach(program: SourceProgram) -> list[str]:
    """Each name that a driver might define, and that the program could meet."""
    defines = "".join(f"{name} {value}\n" for name, value in program.options.defines)
    words = reach(tokens(scan(defines + program.text).code), {}, known_names())
    names = (w for w in words if w in known_names() or re.fullmatch(RESERVED, w))
    return sorted(name for name in names if not THE_SAME_EVERYWHERE.fullmatch(name))


def features_in_reach(program: SourceProgram) -> list[str]:
    return sorted({*COME_WITH, *filter(FEATURE.fullmatch, macros_in_reach(program))})


def requirements(
    program: SourceProgram,
    capture: Capture,
    tested: Dialect,
    front_end_for: Callable[[Dialect], FrontEnd],
) -> Requirements:
    """Those that clang's preprocessor finds, or where it cannot tell, this very driver.

    Raises a kind of NoArtifact if not even that is enough, or if a late define is needed early.
    """
    environment = Environment(tested, program.options)
    environment.definitions()  # it refuses a -D that may not mean what the author's did
    other = {n: v for n, v in capture.macros.items() if v != environment.macros.get(n)}
    macros = {n: v for n, v in {**environment.macros, **other}.items() if v is not None}
    release = f"nvidia {capture.driver.partition('.')[0]}."
    front_end = front_end_for(
        replace(
            tested,
            name=f"{tested.name} as in {capture.digest}",
            macros=lambda _standard: macros,
            releases=sorted({*tested.releases, release}),
        )
    )
    front_end.check_late_defines()
    try:
        found = front_end.requirements()
    except NotTried:
        if _CLOCK & capture.macros.keys():
            raise
    else:
        is_understood = all(is_modelled(flag, tested) for flag in program.options.flags)
        if is_understood and all(map(FEATURE.fullmatch, other)):
            return found
    return Requirements(
        features=capture.features,
        opencl_versions=[capture.opencl_version],
        drivers=[f"nvidia {capture.driver}"],
        late=program.late_types,
    )
