"""Looks at the Python environment of a job, which need not be the plugin's."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import keyword
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from ..errors import ClKernelsError
from .wheel import MARK

RECORDING_INFIX = "-recording-"  # in the name of the folder into which `pack` records
_OUTPUT = rf"\.whl$|{RECORDING_INFIX}"


def search_path_of(command: Sequence[str]) -> list[str]:
    """List the folders from which a command is likely to import, before it has run."""
    folders = [".", *(str(Path(word).parent) for word in command if word.endswith(".py"))]
    # A script such as pytest lies beside its Python, and a shell finds one on PATH.
    beside = [Path(file).parent for file in map(shutil.which, command) if file]
    for python in {shutil.which("python", path=path) for path in (*beside, None)}:
        if python:
            asking = [python, "-c", "import sys; print(*sys.path, sep='\\n')"]
            answer = subprocess.run(asking, capture_output=True, check=False)
            folders += os.fsdecode(answer.stdout).splitlines()
    return [*folders, *sys.path]


def check_name(name: str, search_path: list[str]) -> None:
    """Raise ClKernelsError unless a pack of this name can be installed, and harms nothing."""
    is_valid = re.fullmatch(r"[A-Za-z](\w{0,98}[A-Za-z0-9])?", name, re.ASCII)
    if not is_valid or keyword.iskeyword(name):
        raise ClKernelsError(
            f"the name {name!r:.120} is not both a package's and a distribution's; "
            "use letters, digits and underscores, as in my_kernels"
        )
    advice = f"take another, such as {name}_pack"
    specs = [PathFinder.find_spec(name, [folder]) for folder in search_path]
    if any(
        spec and _has_content(spec) and not is_pack(spec)
        for spec in (*specs, importlib.util.find_spec(name))
    ):
        raise ClKernelsError(
            f"the name {name} is that of a module, which the pack would hide; {advice}"
        )
    # Installers take pyfai for pyFAI, and so does this search.
    for installed in importlib.metadata.distributions(name=name, path=search_path):
        if not _is_from_this_plugin(installed):
            raise ClKernelsError(
                f"installing a pack named {name} would uninstall {installed.name}; {advice}"
            )


def is_pack(spec: ModuleSpec) -> bool:
    file = Path(spec.origin or "")
    return file.is_file() and MARK.encode() in file.read_bytes()


def versions_of(modules: Collection[str], search_path: list[str]) -> dict[str, str]:
    """Return the version of each installed package that has one of these top-level modules."""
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
    return "Generator: setuptools-clkernels" in (installed.read_text("WHEEL") or "")
