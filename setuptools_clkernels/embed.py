"""Writes `_clkernels/`: the store, and a copy of the loader."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from .errors import BuildError
from .runtime.index import INDEX_FILE, OBJECTS

FOLDER = "_clkernels"
_RUNTIME = Path(__file__).with_name("runtime")


def embed(package: Path, store: Mapping[str, bytes], *, in_place: bool) -> list[Path]:
    """Replace `package/_clkernels`, and list its files. `in_place`: in a checkout."""
    files = {file.name: file.read_bytes() for file in sorted(_RUNTIME.glob("*.py"))}
    folder = package / FOLDER
    _clear(folder, {*files, INDEX_FILE, OBJECTS, ".gitignore", "__pycache__"})
    (folder / OBJECTS).mkdir(parents=True)
    if in_place:
        (folder / ".gitignore").write_bytes(b"*\n")
    files.update(store)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


def _clear(folder: Path, own_names: set[str]) -> None:
    if not folder.exists():
        return
    names = {file.name for file in folder.iterdir()}
    if INDEX_FILE not in names and (foreign := names - own_names):
        raise BuildError(
            f"{folder} is replaced at every build, but it holds {min(foreign)}, "
            "which no build wrote; move that file elsewhere"
        )
    shutil.rmtree(folder)
