"""Runs an unbuilt checkout from its sources.

The file that `clkernels init` writes calls `serve`. Authors commit that file, so this
function keeps its name and its argument.
"""

from __future__ import annotations

import importlib
import io
import sys
import zipfile
from pathlib import Path

from ..errors import ClKernelsError
from ..pyproject import read_table

_RUNTIME = Path(__file__).parents[1] / "runtime"


def serve(loader: str) -> None:
    """Give the package `loader` the runtime's modules, and a store with no artifacts."""
    search_path = sys.modules[loader].__path__
    folder = Path(search_path[0]).resolve()
    search_path.append(str(_RUNTIME))

    def store() -> zipfile.Path:
        try:
            return _store(folder)
        except ClKernelsError as error:  # of this copy of the runtime, not the package's
            raise sys.modules[loader].SourceError(str(error)) from None

    vars(importlib.import_module(f"{loader}.installed"))["data_folder"] = store


def _store(folder: Path) -> zipfile.Path:
    from ..build.store import store_files
    from ..config import load_project
    from ..project.inputs import declared_inputs

    roots = (parent for parent in folder.parents if read_table(parent) is not None)
    if (root := next(roots, None)) is None:
        raise ClKernelsError("this package was built without setuptools-clkernels")
    archive = zipfile.ZipFile(io.BytesIO(), "w")
    inputs = declared_inputs(load_project(root))
    for name, data in store_files(inputs, {}, {}, {"project": str(root)}).items():
        archive.writestr(name, data)
    return zipfile.Path(archive)
