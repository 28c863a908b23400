"""On PYTHONPATH while recording, so that every Python that starts runs it.

That Python may lack setuptools-clkernels, so the watcher is loaded by its path.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_HERE = Path(__file__).resolve().parent


def _watch(pyopencl: ModuleType) -> None:
    # Empty stand-ins for the two packages, whose own imports may be missing here.
    for name, folder in (("_clk", _HERE.parents[1]), ("_clk.recorder", _HERE.parent)):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]
    importlib.import_module("_clk.recorder.watcher").watch(pyopencl)


class _AfterImport:
    """Starts the watcher when pyopencl has been imported, if it ever is."""

    is_searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "pyopencl" or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                execute(module)
                _watch(module)

            loader.exec_module = execute_and_watch
        return spec


def _run_the_hidden_sitecustomize() -> None:
    others = [entry for entry in sys.path if Path(entry).resolve() != _HERE]
    if (spec := PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _AfterImport())
_run_the_hidden_sitecustomize()
