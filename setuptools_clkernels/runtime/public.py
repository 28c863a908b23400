"""The whole interface, for `__init__.py` and for `unbuilt.py`, which stands in for that."""

import os

from .core.errors import *  # noqa: F403
from .loader import default_context, load_kernel, load_program, warm
from .origins import Origin, origin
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
    # Subclassing pyopencl.Program imports pyopencl, so that waits for a caller.
    if name == "Program":
        from .dropin import Program

        return Program
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
