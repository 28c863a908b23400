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
    """Open the index of a wheel, bundle, folder or package. None of its code is run."""
    if not Path(name).is_file():
        yield AnyIndex(_folder_of(name))
        return
    try:
        archive = zipfile.ZipFile(name)
    except zipfile.BadZipFile:
        raise ClKernelsError(f"{name} is not a wheel or a bundle") from None
    with archive:
        stores = [
            entry.removesuffix(INDEX_FILE)
            for entry in archive.namelist()
            if entry == INDEX_FILE or entry.endswith(f"/{FOLDER}/{INDEX_FILE}")
        ]
        if not stores:
            raise _no_kernels(name)
        check_sizes(archive, stores[0])
        yield AnyIndex(zipfile.Path(archive, stores[0]))


def _folder_of(name: str) -> Path:
    for folder in (*_package_folders(name), Path(name)):
        for store in (folder / FOLDER, folder / FOLDER / BUILT, folder, folder / BUILT):
            if (store / INDEX_FILE).is_file():
                return store
    if Path(name).exists() or _package_folders(name):
        raise _no_kernels(name)
    raise ClKernelsError(
        f"{name} is neither a file, a folder nor a package of this Python; "
        "give a wheel's path, or a package's import name"
    )


def _package_folders(name: str) -> list[Path]:
    top, *inner = parts = name.split(".")
    if not all(map(str.isidentifier, parts)):
        return []
    spec = importlib.util.find_spec(top)
    folders = (spec and spec.submodule_search_locations) or ()
    return [Path(folder, *inner) for folder in folders]


def _no_kernels(name: str) -> ClKernelsError:
    return ClKernelsError(
        f"{name} has no prebuilt programs, since setuptools-clkernels did not run in its "
        "build. That takes a [tool.clkernels] table, and the plugin among the build "
        "requirements, or installed for a build without isolation."
    )
