"""Turns a program into code for one target: a folder a target, behind `Compiler`.

`clang/` is the front end that they share, and `library/` has our OpenCL C.
`questions/` asks clang about a program. `config/targets.py` lists the targets.

May import: runtime, late_defines, config, project, worker.
"""

import importlib

from ..config.targets import FAMILIES
from .base import Compiler

COMPILERS: dict[str, type[Compiler]] = {
    name: getattr(importlib.import_module(f"{__name__}.{name}.compiler"), name.capitalize())
    for name in FAMILIES
}
OFFLINE = tuple(name for name, family in FAMILIES.items() if family.is_offline)
