"""Compiles a program into code for one target.

Each family of targets has a folder, with a class that implements `Compiler`.
`config/targets.py` lists the families. The other folders are shared:

- `clang/` is the OpenCL C front end.
- `library/` has our own OpenCL C, such as built-in functions.
- `questions/` uses clang to find out facts about a program.

May import: runtime, late_defines, config, project, worker, toolchain.
"""

import importlib

from ..config.targets import FAMILIES
from .base import Compiler


def _compiler_class(family: str) -> type[Compiler]:
    """Import the compiler of a family: for `amd`, the class `Amd` in `amd/compiler.py`."""
    module = importlib.import_module(f"{__name__}.{family}.compiler")
    compiler: type[Compiler] = getattr(module, family.capitalize())
    return compiler


COMPILERS = {name: _compiler_class(name) for name in FAMILIES}
# The families that compile without a driver.
OFFLINE = tuple(name for name, family in FAMILIES.items() if family.is_offline)
