"""Writes `_clkernels/`: the store, a copy of the loader, and their licences."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..errors import BuildError
from ..project.inputs import Inputs
from ..runtime.core.store import INDEX_FILE, OBJECTS
from ..runtime.core.store.entries import PYOPENCL_HEADERS

FOLDER = "_clkernels"
BUILT = ".built"  # inside it, beside a committed __init__.py
_PACKAGE = Path(__file__).parents[1]
RUNTIME = _PACKAGE / "runtime"
STAND_IN = RUNTIME / "unbuilt.py"  # what `clkernels init` copies to be that file
_STAND_IN_MARK = b"Written by `clkernels init`"
_HOOK = """\
from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files({!r})
"""


def notices_for(inputs: Inputs, vendors: Collection[str]) -> list[Path]:
    """The notices of others' code in a store, which has artifacts for `vendors`."""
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
    name: str | None = None,
) -> list[Path]:
    """Write the loader for the package in the folder `package`, and list its files.

    `in_place`: that folder is in a checkout. `notices` are those of `notices_for`, and
    `name` is the package's import name.
    """
    sources = [*sorted(RUNTIME.rglob("*.py")), RUNTIME / "LICENSE"]
    files = {f.relative_to(RUNTIME).as_posix(): f.read_bytes() for f in sources}
    if notices:
        files["NOTICES"] = b"\n\n".join(notice.read_bytes() for notice in notices)
    if name:
        loader = f"{name}.{FOLDER}"
        files[f"pyinstaller/hook-{loader}.py"] = _HOOK.format(loader).encode()
    folder = folder_in_checkout(package) if in_place else package / FOLDER
    kept = [folder.with_name("__init__.py")] if folder.name == BUILT else []
    own_names = {path.partition("/")[0] for path in files} | {"NOTICES", "pyinstaller"}
    _clear(folder, {*own_names, INDEX_FILE, OBJECTS, BUILT, ".gitignore", "__pycache__"})
    (folder / OBJECTS).mkdir(parents=True)
    if in_place:
        (folder / ".gitignore").write_bytes(b"*\n")
    files.update(store)
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return [*kept, *(folder / path for path in files)]


def folder_in_checkout(package: Path) -> Path:
    """Where a build writes, if `package` is in a checkout."""
    return package / FOLDER / (BUILT if has_stand_in(package) else "")


def is_built(file: Path) -> bool:
    """Whether `file`, in a checkout, is part of what a build wrote there."""
    folders = (folder for folder in file.parents if folder.name in (FOLDER, BUILT))
    return FOLDER in file.parts and any((own / INDEX_FILE).exists() for own in folders)


def has_stand_in(package: Path) -> bool:
    file = package / FOLDER / "__init__.py"
    return file.is_file() and _STAND_IN_MARK in file.read_bytes()


def freezing_entry_point(package: str) -> tuple[str, str, str]:
    """The group, name and value by which PyInstaller finds the hook that `embed` writes."""
    return "pyinstaller40", "hook-dirs", f"{package}.{FOLDER}.freezing:hook_dirs"


def _clear(folder: Path, own_names: set[str]) -> None:
    if not folder.exists():
        return
    names = {file.name for file in folder.iterdir()}
    if INDEX_FILE not in names and (foreign := names - own_names):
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
