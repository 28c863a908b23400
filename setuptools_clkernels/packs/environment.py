"""Inspects the Python environment of a *job*: the command that `clkernels pack` runs.

The job's environment may differ from the one in which setuptools-clkernels is installed.
"""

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
# Matches the names of the files and folders that `clkernels pack` writes.
_PACK_OUTPUT = re.compile(rf"\.whl$|{RECORDING_INFIX}")
# A name of at most 100 characters that is valid for both a module and a distribution.
_VALID_NAME = re.compile(r"[A-Za-z](\w{0,98}[A-Za-z0-9])?", re.ASCII)

# The job's Python runs this, because only it knows its import hooks and editable installs.
_DESCRIBE_PYTHON = """
import importlib.util, json, sys
spec = importlib.util.find_spec(sys.argv[1]) if sys.argv[1].isidentifier() else None
print(json.dumps([sys.path, spec and spec.origin]))
"""


class Imports(NamedTuple):
    """The search path of a job, and the modules that it is known to find."""

    search_path: list[str]
    modules: Mapping[str, str]  # the files of some top-level modules, by name


def likely_imports(command: Sequence[str], name: str) -> Imports:
    """Guess a command's search path without running it, and look there for the module `name`."""
    folders = ["."]
    folders += [str(Path(word).parent) for word in command if word.endswith(".py")]
    modules = {}
    for python in _likely_pythons(command):
        result = subprocess.run(
            [python, "-c", _DESCRIBE_PYTHON, name], capture_output=True, check=False
        )
        if result.returncode != 0:
            continue
        search_path, module_file = json.loads(result.stdout.splitlines()[-1])
        folders += search_path
        if module_file and not is_pack(module_file):
            modules[name] = module_file
    return Imports([*folders, *sys.path], modules)


def check_name(name: str, imports: Imports) -> None:
    """Raise ClKernelsError if a pack's name is invalid, or is used by another package."""
    if not _VALID_NAME.fullmatch(name) or keyword.iskeyword(name):
        raise ClKernelsError(
            f"the name {name!r:.120} must be valid for both a package and a distribution; "
            "use letters, digits and underscores, as in my_kernels"
        )
    advice = f"choose another name, such as {name}_pack"
    if not all(is_pack(file) for file in _module_files(name, imports)):
        raise ClKernelsError(
            f"the name {name} is that of a module, which the pack would hide; {advice}"
        )
    # Like an installer, this search treats pyfai and pyFAI as the same name.
    for installed in importlib.metadata.distributions(name=name, path=imports.search_path):
        if not _is_installed_pack(installed):
            raise ClKernelsError(
                f"installing a pack named {name} would uninstall {installed.name}; {advice}"
            )


def is_pack(module_file: str | None) -> bool:
    """Tell whether a module's file is the `__init__.py` of a pack."""
    file = Path(module_file or "")
    return file.is_file() and MARK.encode() in file.read_bytes()


def imported_versions(imports: Imports) -> dict[str, str]:
    """Return the version of each installed distribution that the job imported, by name.

    Packs and setuptools-clkernels itself are not listed.
    """
    public_modules = {name for name in imports.modules if not name.startswith("_")}
    versions: dict[str, str] = {}
    for installed in importlib.metadata.distributions(path=imports.search_path):
        names = _top_level_names(installed)
        if _is_installed_pack(installed) or "setuptools_clkernels" in names:
            continue
        if public_modules.intersection(names):
            versions.setdefault(installed.name, installed.version)
    return versions


def _likely_pythons(command: Sequence[str]) -> set[str]:
    """Return the Python interpreters that a command may start."""
    pythons = {shutil.which("python")}  # the one that a shell would find
    for word in command:
        if executable := shutil.which(word):
            # A script such as pytest is installed beside its Python.
            pythons.add(shutil.which("python", path=Path(executable).parent))
    return {python for python in pythons if python}


def _module_files(name: str, imports: Imports) -> list[str | None]:
    """Return the file of each module called `name`. A namespace package gives None."""
    specs = [PathFinder.find_spec(name, [folder]) for folder in imports.search_path]
    specs.append(importlib.util.find_spec(name))
    files = [spec.origin for spec in specs if spec and _has_content(spec)]
    if name in imports.modules:
        files.append(imports.modules[name])
    return files


def _has_content(spec: ModuleSpec) -> bool:
    """Tell whether a spec is a module, or a folder with files that `pack` did not write.

    Python treats any folder as a namespace package, even the one that a pack is written to.
    """
    if spec.origin:
        return True
    for folder in spec.submodule_search_locations or ():
        for file in Path(folder).iterdir():
            if not _PACK_OUTPUT.search(file.name):
                return True
    return False


def _top_level_names(installed: importlib.metadata.Distribution) -> list[str]:
    """Return the names of the top-level modules that a distribution installs."""
    listed = installed.read_text("top_level.txt") or ""
    if names := listed.split():
        return names
    return [file.parts[0].partition(".")[0] for file in installed.files or ()]


def _is_installed_pack(installed: importlib.metadata.Distribution) -> bool:
    return GENERATOR in (installed.read_text("WHEEL") or "")
