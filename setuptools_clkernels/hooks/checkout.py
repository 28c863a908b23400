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
from typing import Any

from ..errors import ClKernelsError
from ..pyproject import read_table

_RUNTIME = Path(__file__).parents[1] / "runtime"


def serve(loader: str) -> None:
    """Give the package `loader` the runtime's modules, and a store with no artifacts."""
    package = sys.modules[loader]
    folder = Path(package.__path__[0]).resolve()
    package.__path__.append(str(_RUNTIME))

    def store_folder() -> zipfile.Path:
        try:
            return _store_in_memory(folder)
        except ClKernelsError as error:
            # The package has its own copy of each error class, and catches only those.
            raise package.SourceError(str(error)) from None

    installed: Any = importlib.import_module(f"{loader}.installed")
    installed.store_folder = store_folder


def _store_in_memory(folder: Path) -> zipfile.Path:
    """Make a store of the kernels that are declared in the project around `folder`."""
    from ..build.store import checkout_of, store_files, zipped
    from ..config import load_project
    from ..project.inputs import declared_inputs

    roots = (parent for parent in folder.parents if read_table(parent) is not None)
    if (root := next(roots, None)) is None:
        raise ClKernelsError("this package was built without setuptools-clkernels")
    inputs = declared_inputs(load_project(root))
    store = store_files(inputs, {}, {}, checkout=checkout_of(root, None, is_editable=True))
    return zipfile.Path(io.BytesIO(zipped(store)))
