"""On PYTHONPATH while recording, so that every Python that starts runs it.

That Python may lack setuptools-clkernels, so its modules are loaded by their paths.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).resolve().parent


def _import_ours(name: str) -> ModuleType:
    # Empty stand-ins for the packages, whose own imports may be missing here.
    for package in ("", "recorder", "runtime"):
        stand_in = ModuleType(f"_clk.{package}".rstrip("."))
        stand_in.__path__ = [str(_HERE.parents[1] / package)]
        sys.modules.setdefault(stand_in.__name__, stand_in)
    return importlib.import_module(f"_clk.{name}")


def _run_the_hidden_sitecustomize() -> None:
    others = [entry for entry in sys.path if Path(entry).resolve() != _HERE]
    if (spec := PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_import_ours("runtime.waiting").when_imported(
    lambda: _import_ours("recorder.watcher").watch()
)
_run_the_hidden_sitecustomize()
