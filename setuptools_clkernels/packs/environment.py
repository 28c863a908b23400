"""Looks at the Python environment of a job, which need not be the plugin's."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import keyword
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple

from ..errors import ClKernelsError
from .wheel import GENERATOR, MARK

RECORDING_INFIX = "-recording-"  # in the name of the folder into which `pack` records
_OUTPUT = rf"\.whl$|{RECORDING_INFIX}"


# Run by the job's Python, which alone knows its import hooks, such as editable installs.
_DESCRIBE_PYTHON = """
import importlib.util, json, sys
spec = importlib.util.find_spec(sys.argv[1]) if sys.argv[1].isidentifier() else None
print(json.dumps([sys.path, spec and spec.origin]))
"""


class Imports(NamedTuple):
    """What a job can import."""

    search_path: list[str]
    modules: Mapping[str, str]  # the file of some of its top-level modules, by name


def likely_imports(command: Sequence[str], name: str) -> Imports:
    """Guess a command's search path before it has run, and where it finds the module `name`."""
    folders = [".", *(str(Path(word).parent) for word in command if word.endswith(".py"))]
    modules = {}
    # A script such as pytest lies beside its Python, and a shell finds one on PATH.
    beside = [Path(file).parent for file in map(shutil.which, command) if file]
    for python in {shutil.which("python", path=path) for path in (*beside, None)}:
        if not python:
            continue
        asking = [python, "-c", _DESCRIBE_PYTHON, name]
        answer = subprocess.run(asking, capture_output=True, check=False)
        if answer.returncode == 0:
            search_path, file = json.loads(answer.stdout.splitlines()[-1])
            folders += search_path
            if file and not is_pack(file):
                modules[name] = file
    return Imports([*folders, *sys.path], modules)


def check_name(name: str, imports: Imports) -> None:
    """Raise ClKernelsError unless a pack of this name can be installed, and harms nothing."""
    is_valid = re.fullmatch(r"[A-Za-z](\w{0,98}[A-Za-z0-9])?", name, re.ASCII)
    if not is_valid or keyword.iskeyword(name):
        raise ClKernelsError(
            f"the name {name!r:.120} is not both a package's and a distribution's; "
            "use letters, digits and underscores, as in my_kernels"
        )
    advice = f"take another, such as {name}_pack"
    specs = [PathFinder.find_spec(name, [folder]) for folder in imports.search_path]
    specs.append(importlib.util.find_spec(name))
    files = [spec.origin for spec in specs if spec and _has_content(spec)]
    if name in imports.modules:
        files.append(imports.modules[name])
    if not all(map(is_pack, files)):
        raise ClKernelsError(
            f"the name {name} is that of a module, which the pack would hide; {advice}"
        )
    # Installers take pyfai for pyFAI, and so does this search.
    for installed in importlib.metadata.distributions(name=name, path=imports.search_path):
        if not _is_from_this_plugin(installed):
            raise ClKernelsError(
                f"installing a pack named {name} would uninstall {installed.name}; {advice}"
            )


def is_pack(module_file: str | None) -> bool:
    """Tell whether a module's file is the `__init__.py` of a pack."""
    file = Path(module_file or "")
    return file.is_file() and MARK.encode() in file.read_bytes()


def imported_versions(imports: Imports) -> dict[str, str]:
    """Return the version of each installed package from which the job has imported."""
    search_path, modules = imports
    versions: dict[str, str] = {}
    for installed in importlib.metadata.distributions(path=search_path):
        listed = (installed.read_text("top_level.txt") or "").split()
        names = listed or [
            file.parts[0].partition(".")[0] for file in installed.files or ()
        ]
        is_ours = _is_from_this_plugin(installed) or "setuptools_clkernels" in names
        if not is_ours and any(name in modules and name[0] != "_" for name in names):
            versions.setdefault(installed.name, installed.version)
    return versions


def _has_content(spec: ModuleSpec) -> bool:
    """Tell a module, or a folder of a job's data, from one that has only what `pack` wrote."""
    folders = map(Path, spec.submodule_search_locations or ())
    files = (file for folder in folders for file in folder.iterdir())
    return bool(spec.origin) or any(not re.search(_OUTPUT, file.name) for file in files)


def _is_from_this_plugin(installed: importlib.metadata.Distribution) -> bool:
    return GENERATOR in (installed.read_text("WHEEL") or "")
