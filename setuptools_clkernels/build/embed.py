"""Writes `_clkernels/`: the store, and a copy of the loader."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from ..errors import BuildError
from ..runtime.store.index import INDEX_FILE, OBJECTS

FOLDER = "_clkernels"
_RUNTIME = Path(__file__).parents[1] / "runtime"


def embed(package: Path, store: Mapping[str, bytes], *, in_place: bool) -> list[Path]:
    """Replace `package/_clkernels`, and list its files. `in_place`: in a checkout."""
    modules = sorted(_RUNTIME.rglob("*.py"))
    files = {f.relative_to(_RUNTIME).as_posix(): f.read_bytes() for f in modules}
    folder = package / FOLDER
    own_names = {name.partition("/")[0] for name in files}
    _clear(folder, {*own_names, INDEX_FILE, OBJECTS, ".gitignore", "__pycache__"})
    (folder / OBJECTS).mkdir(parents=True)
    if in_place:
        (folder / ".gitignore").write_bytes(b"*\n")
    files.update(store)
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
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
