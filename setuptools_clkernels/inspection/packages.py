"""Opens the index of a wheel, a bundle, a folder or an installed package."""

from __future__ import annotations

import importlib.util
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..build.bundles import check_sizes
from ..build.embed import BUILT, FOLDER
from ..build.other_releases import AnyIndex
from ..errors import ClKernelsError
from ..runtime.store import INDEX_FILE


@contextmanager
def open_index(name: str) -> Iterator[AnyIndex]:
    """Open the index of a wheel, a bundle, a folder or an installed package.

    `name` is a path or an import name. None of the package's code is run.
    """
    if not Path(name).is_file():
        yield AnyIndex(_find_store_on_disk(name))
        return
    try:
        archive = zipfile.ZipFile(name)
    except zipfile.BadZipFile:
        raise ClKernelsError(f"{name} is not a wheel or a bundle") from None
    with archive:
        prefix = _find_store_in_zip(archive, name)
        check_sizes(archive, prefix)
        yield AnyIndex(zipfile.Path(archive, prefix))


def _find_store_in_zip(archive: zipfile.ZipFile, name: str) -> str:
    """Return the path of the store's folder inside a wheel, or "" for a bundle."""
    for entry in archive.namelist():
        if entry == INDEX_FILE or entry.endswith(f"/{FOLDER}/{INDEX_FILE}"):
            return entry.removesuffix(INDEX_FILE)
    raise _not_built_error(name)


def _find_store_on_disk(name: str) -> Path:
    """Return the store's folder for an import name, a package's folder or a loader's folder."""
    package_folders = _package_folders(name)
    for folder in (*package_folders, Path(name)):
        for store in (folder / FOLDER, folder / FOLDER / BUILT, folder, folder / BUILT):
            if (store / INDEX_FILE).is_file():
                return store
    if Path(name).exists() or package_folders:
        raise _not_built_error(name)
    raise ClKernelsError(
        f"{name} is neither a file, a folder nor a package that this Python can import; "
        "give a wheel's path, or a package's import name"
    )


def _package_folders(name: str) -> list[Path]:
    """Return the folders of an installed package, without importing it or its parents."""
    parts = name.split(".")
    if not all(part.isidentifier() for part in parts):
        return []
    top_name, *inner_names = parts
    spec = importlib.util.find_spec(top_name)
    if spec is None or not spec.submodule_search_locations:
        return []
    return [Path(folder, *inner_names) for folder in spec.submodule_search_locations]


def _not_built_error(name: str) -> ClKernelsError:
    return ClKernelsError(
        f"{name} has no prebuilt programs. Run `clkernels add` on the wheel, or set the "
        "project up with `clkernels init` and build it again."
    )
