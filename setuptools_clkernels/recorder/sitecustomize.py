"""Starts the watcher in every Python of a recorded command, from a copy on PYTHONPATH.

All that it needs lies beside that copy, since tools such as tox pass on few variables.
That Python may lack setuptools-clkernels, so its modules are loaded by their paths.
"""

from __future__ import annotations

import atexit
import importlib
import importlib.util
import json
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).resolve().parent
_SETTINGS = json.loads((_HERE / "settings.json").read_bytes())


def _import_ours(name: str) -> ModuleType:
    # Empty stand-ins for the packages, whose own imports may be missing here.
    for package in ("", "recorder", "runtime"):
        stand_in = ModuleType(f"_clk.{package}".rstrip("."))
        stand_in.__path__ = [str(Path(_SETTINGS["plugin"], package))]
        sys.modules.setdefault(stand_in.__name__, stand_in)
    return importlib.import_module(f"_clk.{name}")


def _run_the_hidden_sitecustomize() -> None:
    place = [Path(entry).resolve() for entry in sys.path].index(_HERE)
    spec = PathFinder.find_spec("sitecustomize", sys.path[place + 1 :])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


for _name, _value in _SETTINGS["environment"].items():
    os.environ.setdefault(_name, _value)
_log = _import_ours("recorder.log").Log(_HERE)
atexit.register(_log.describe_process)
_import_ours("runtime.on_import").when_imported(
    lambda: _import_ours("recorder.watcher").watch(_log, _SETTINGS)
)
_run_the_hidden_sitecustomize()
