"""Turns a program into code for one target: a folder a target, behind `Compiler`.

`clang/` is the front end that they share, and `library/` has our OpenCL C.
`questions/` asks clang about a program. `config/targets.py` lists the targets.

May import: runtime, late_defines, config, project, worker.
"""

import importlib

from ..config.targets import FAMILIES
from .base import (
    Compiled,
    CompileError,
    Compiler,
    MissingToolError,
    NoArtifact,
    NotTried,
    ToolError,
    UnsupportedError,
)
from .toolbox import Toolbox

COMPILERS: dict[str, type[Compiler]] = {
    name: getattr(importlib.import_module(f"{__name__}.{name}"), name.capitalize())
    for name in FAMILIES
}
OFFLINE = tuple(name for name, family in FAMILIES.items() if family.is_offline)

__all__ = [
    "COMPILERS",
    "OFFLINE",
    "CompileError",
    "Compiled",
    "Compiler",
    "MissingToolError",
    "NoArtifact",
    "NotTried",
    "ToolError",
    "Toolbox",
    "UnsupportedError",
]
