"""The whole interface, for `__init__.py` and for `unbuilt.py`, which stands in for that.

Most packages use one way in, so each is imported when it is asked for.
"""

import os
from typing import TYPE_CHECKING

from .core.errors import *  # noqa: F403
from .origins import Origin, origin

if TYPE_CHECKING:
    from .loader import default_context, load_kernel, load_program, warm
    from .patching import patch_pyopencl

__all__ = [
    "Origin",
    "default_context",
    "load_kernel",
    "load_program",
    "origin",
    "patch_pyopencl",
    "warm",
]

if os.environ.get("CLKERNELS_REPORT", "") not in ("", "0"):
    from . import report

    report.start()


def __getattr__(name: str) -> object:
    if name == "Program":
        from .dropin import Program  # this imports pyopencl

        return Program
    if name == "patch_pyopencl":
        from .patching import patch_pyopencl

        return patch_pyopencl
    if name in __all__:
        from . import loader

        return getattr(loader, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
