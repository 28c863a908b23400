"""Starts the watcher in every Python of a recorded command.

A copy of this file is put on PYTHONPATH, so Python runs it at start-up. Its settings are
in a file beside that copy, because tools such as tox pass on few environment variables.
The command's Python may not have setuptools-clkernels, so our modules are loaded by path.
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
_SETTINGS = json.loads((_HERE / "settings.json").read_bytes())  # a WatcherSettings
_ALIAS = "_clk"  # the name under which our package is imported here


def _add_empty_package(name: str, folder: Path) -> None:
    """Register a package without running its `__init__.py`, whose imports may be missing."""
    package = ModuleType(name)
    package.__path__ = [str(folder)]
    sys.modules.setdefault(name, package)


def _import_ours(name: str) -> ModuleType:
    """Import a module of setuptools-clkernels, such as "recorder.log", by its path."""
    plugin = Path(_SETTINGS["plugin"])
    _add_empty_package(_ALIAS, plugin)
    _add_empty_package(f"{_ALIAS}.recorder", plugin / "recorder")
    _add_empty_package(f"{_ALIAS}.runtime", plugin / "runtime")
    return importlib.import_module(f"{_ALIAS}.{name}")


def _restore_environment() -> None:
    """Set our environment variables again, in case a tool such as tox has removed them."""
    for name, value in _SETTINGS["environment"].items():
        os.environ.setdefault(name, value)


def _watch_when_pyopencl_is_imported() -> None:
    log = _import_ours("recorder.log").Log(_HERE)
    atexit.register(log.describe_process)

    def start_watcher() -> None:
        settings = _import_ours("recorder.settings").WatcherSettings(**_SETTINGS)
        _import_ours("recorder.watcher").watch(log, settings)

    _import_ours("runtime.on_import").when_imported(start_watcher)


def _run_hidden_sitecustomize() -> None:
    """Run the `sitecustomize` module that Python would have found without this one."""
    search_path = [Path(entry).resolve() for entry in sys.path]
    later_entries = sys.path[search_path.index(_HERE) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", later_entries)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_restore_environment()
_watch_when_pyopencl_is_imported()
_run_hidden_sitecustomize()
