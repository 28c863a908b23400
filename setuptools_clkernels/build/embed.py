"""Writes a package's `_clkernels` folder: the store, a copy of the loader, and the licences.

The *stand-in* is the file that `clkernels init` writes. It takes the loader's place in a
checkout that has not been built.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..config import Project
from ..errors import BuildError
from ..project.inputs import Inputs, declared_inputs
from ..runtime.expansion.declared import PYOPENCL_HEADERS
from ..runtime.store import INDEX_FILE, OBJECTS
from .store import checkout_of, store_files

FOLDER = "_clkernels"
# If FOLDER holds a stand-in, a build in the checkout writes into this subfolder.
BUILT = ".built"

_PLUGIN_FOLDER = Path(__file__).parents[1]
RUNTIME = _PLUGIN_FOLDER / "runtime"
_PYOPENCL_NOTICE = Path(__file__).with_name("NOTICE")
LICENSE_FILE = "LICENSE"
NOTICES_FILE = "NOTICES"

# `clkernels init` copies this file to _clkernels/__init__.py.
STAND_IN = Path(__file__).with_name("stand_in.py")
STAND_IN_MARK = b"Written by `clkernels init`"


class EntryPoint(NamedTuple):
    """An entry point in a wheel's metadata."""

    group: str
    name: str
    value: str


def notices_for(inputs: Inputs, vendors: Collection[str]) -> list[Path]:
    """List the licence notices for third-party code in a store with artifacts for `vendors`."""
    files = [_PLUGIN_FOLDER / "compilers" / vendor / "NOTICE" for vendor in sorted(vendors)]
    if _may_contain_pyopencl_code(inputs):
        files.append(_PYOPENCL_NOTICE)
    return [file for file in files if file.exists()]


def loader_folder(store: Mapping[str, bytes], notices: Sequence[Path]) -> dict[str, bytes]:
    """Return the content of each file in `_clkernels`, by its path in that folder.

    `notices` comes from `notices_for`.
    """
    contents = {}
    for file in _loader_files(json.loads(store[INDEX_FILE])):
        contents[file.relative_to(RUNTIME).as_posix()] = file.read_bytes()
    if notices:
        contents[NOTICES_FILE] = b"\n\n".join(notice.read_bytes() for notice in notices)
    return {**contents, **store}


def embed(
    package: Path,
    store: Mapping[str, bytes],
    *,
    in_place: bool,
    notices: Sequence[Path] = (),
) -> list[Path]:
    """Write the loader and the store into the folder `package`, and return their files.

    `in_place` is true if the folder is in a checkout.
    """
    contents = loader_folder(store, notices)
    folder = folder_in_checkout(package) if in_place else package / FOLDER
    _remove_earlier_build(folder)
    (folder / OBJECTS).mkdir(parents=True)
    if in_place:
        (folder / ".gitignore").write_bytes(b"*\n")

    files = []
    if folder.name == BUILT:
        # The stand-in, which imports the rest.
        files.append(folder.with_name("__init__.py"))
    for path, data in contents.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        files.append(file)
    return files


def install_editable(project: Project, package: Path) -> list[Path]:
    """Write the loader for an editable install into the folder `package`, and return its files.

    Nothing is compiled: this loader reads the kernels' sources from the checkout.
    """
    checkout = checkout_of(project.root, folder_in_checkout(package), is_editable=True)
    store = store_files(declared_inputs(project), {}, {}, checkout=checkout)
    return embed(package, store, in_place=True)


def folder_in_checkout(package: Path) -> Path:
    """Return the folder that a build writes the loader to, for a package in a checkout."""
    if has_stand_in(package):
        return package / FOLDER / BUILT
    return package / FOLDER


def is_built(file: Path) -> bool:
    """Tell whether a file in a checkout was written by a build, and not by the author."""
    if FOLDER not in file.parts:
        return False
    for folder in file.parents:
        if folder.name in (FOLDER, BUILT) and (folder / INDEX_FILE).exists():
            return True
    return False


def has_stand_in(package: Path) -> bool:
    """Tell whether a package has the `_clkernels/__init__.py` that `clkernels init` writes."""
    return is_stand_in(package / FOLDER / "__init__.py")


def is_stand_in(file: Path) -> bool:
    """Tell whether a file exists and was written by `clkernels init`."""
    return file.is_file() and STAND_IN_MARK in file.read_bytes()


def pyinstaller_entry_point(package: str) -> EntryPoint:
    """Return the entry point through which PyInstaller finds the loader's hook."""
    value = f"{package}.{FOLDER}.installed:hook_dirs"
    return EntryPoint(group="pyinstaller40", name="hook-dirs", value=value)


def _may_contain_pyopencl_code(inputs: Inputs) -> bool:
    """Tell whether the programs may contain pyopencl's headers, or text that it generated."""
    settings = inputs.project.settings
    if settings.recordings or settings.generators:
        return True
    for declared in inputs.declared.values():
        if any(path.startswith(PYOPENCL_HEADERS) for path in declared.files):
            return True
    return False


def _loader_files(index: Mapping[str, Any]) -> list[Path]:
    """List the loader's files, leaving out the modules that this index never needs."""
    files = {*RUNTIME.glob("*.py"), RUNTIME / LICENSE_FILE}
    if not index.get("checkout"):
        files.remove(RUNTIME / "checkout.py")
    if index["expands"]:
        files.update(RUNTIME.glob("expansion/*.py"))
    return sorted(files)


def _remove_earlier_build(folder: Path) -> None:
    """Empty the loader's folder. Raises BuildError if that would delete the author's files."""
    if not folder.exists():
        return
    names = {entry.name for entry in folder.iterdir()}
    if INDEX_FILE not in names:
        foreign = names - _names_that_a_build_writes()
        if foreign:
            raise BuildError(
                f"{folder} is replaced at every build, but it holds {min(foreign)}, "
                "which no build wrote; move that file elsewhere"
            )
    # Keep the folder itself, because uv builds the project again when it sees a new one.
    for entry in folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _names_that_a_build_writes() -> set[str]:
    loader = {entry.name for entry in RUNTIME.iterdir()}
    return loader | {NOTICES_FILE, INDEX_FILE, OBJECTS, BUILT, ".gitignore", "__pycache__"}
