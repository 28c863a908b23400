"""Writes `_clkernels/`: the store, a copy of the loader, and their licences."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config import Project
from ..errors import BuildError
from ..project.inputs import Inputs, declared_inputs
from ..runtime.expansion.declared import PYOPENCL_HEADERS
from ..runtime.store import INDEX_FILE, OBJECTS
from .store import checkout_of, store_files

FOLDER = "_clkernels"
BUILT = ".built"  # inside it, beside a committed __init__.py
_PACKAGE = Path(__file__).parents[1]
RUNTIME = _PACKAGE / "runtime"
# `clkernels init` copies this to _clkernels/__init__.py, or with --release-only to
# _clkernels.py, which a build without the plugin ships like any other module.
STAND_IN = Path(__file__).with_name("stand_in.py")
_STAND_IN_MARK = b"Written by `clkernels init`"


def notices_for(inputs: Inputs, vendors: Collection[str]) -> list[Path]:
    """List the notices of others' code in a store, which has artifacts for `vendors`."""
    files = [_PACKAGE / "compilers" / vendor / "NOTICE" for vendor in sorted(vendors)]
    settings = inputs.project.settings
    headers = (path for declared in inputs.declared.values() for path in declared.files)
    if (
        settings.recordings
        or settings.generators
        or any(p.startswith(PYOPENCL_HEADERS) for p in headers)
    ):
        files.append(Path(__file__).with_name("NOTICE"))
    return list(filter(Path.exists, files))


def embed(
    package: Path,
    store: Mapping[str, bytes],
    *,
    in_place: bool,
    notices: Sequence[Path] = (),
) -> list[Path]:
    """Write the loader for the package in the folder `package`, and list its files.

    `in_place`: that folder is in a checkout. `notices` are those of `notices_for`.
    """
    sources = _loader_files(json.loads(store[INDEX_FILE]))
    files = {f.relative_to(RUNTIME).as_posix(): f.read_bytes() for f in sources}
    if notices:
        files["NOTICES"] = b"\n\n".join(notice.read_bytes() for notice in notices)
    folder = folder_in_checkout(package) if in_place else package / FOLDER
    kept = [folder.with_name("__init__.py")] if folder.name == BUILT else []
    loader_names = {file.name for file in RUNTIME.iterdir()} | {"NOTICES"}
    _clear(folder, {*loader_names, INDEX_FILE, OBJECTS, BUILT, ".gitignore", "__pycache__"})
    (folder / OBJECTS).mkdir(parents=True)
    if in_place:
        (folder / ".gitignore").write_bytes(b"*\n")
    files.update(store)
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return [*kept, *(folder / path for path in files)]


def _loader_files(index: Mapping[str, Any]) -> list[Path]:
    """List the files that the loader of a store with this index can need."""
    files = {*RUNTIME.glob("*.py"), RUNTIME / "LICENSE"}
    if not index.get("checkout"):
        files.remove(RUNTIME / "checkout.py")
    if index["expands"]:
        files.update(RUNTIME.glob("expansion/*.py"))
    return sorted(files)


def folder_in_checkout(package: Path) -> Path:
    """Return the folder that a build writes into, if `package` is in a checkout."""
    return package / FOLDER / (BUILT if has_stand_in(package) else "")


def is_built(file: Path) -> bool:
    """Tell whether `file`, in a checkout, is part of what a build wrote there."""
    folders = (folder for folder in file.parents if folder.name in (FOLDER, BUILT))
    return FOLDER in file.parts and any(
        (folder / INDEX_FILE).exists() for folder in folders
    )


def has_stand_in(package: Path) -> bool:
    """Tell whether `package` has the file from a plain `clkernels init`."""
    return is_stand_in(package / FOLDER / "__init__.py")


def is_release_only(package: Path) -> bool:
    """Tell whether `package` has the file from `clkernels init --release-only`."""
    return is_stand_in(package / f"{FOLDER}.py")


def is_stand_in(file: Path) -> bool:
    return file.is_file() and _STAND_IN_MARK in file.read_bytes()


def freezing_entry_point(package: str) -> tuple[str, str, str]:
    """Return the group, name and value by which PyInstaller finds the loader's hook."""
    return "pyinstaller40", "hook-dirs", f"{package}.{FOLDER}.installed:hook_dirs"


def _clear(folder: Path, loader_names: set[str]) -> None:
    if not folder.exists():
        return
    names = {file.name for file in folder.iterdir()}
    if INDEX_FILE not in names and (foreign := names - loader_names):
        raise BuildError(
            f"{folder} is replaced at every build, but it holds {min(foreign)}, "
            "which no build wrote; move that file elsewhere"
        )
    # The folder itself stays, since uv takes a new one as a reason to build again.
    for entry in folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def install_editable(project: Project, package: Path) -> list[Path]:
    """Give the folder `package` a loader that reads the checkout, and list its files."""
    if is_release_only(package):
        return []
    checkout = checkout_of(project.root, folder_in_checkout(package), is_editable=True)
    store = store_files(declared_inputs(project), {}, {}, checkout=checkout)
    return embed(package, store, in_place=True)
