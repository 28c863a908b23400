"""Makes `_clkernels` work in a checkout that is not built, by building kernels from source.

The file that `clkernels init` writes calls `serve`. Authors commit that file, so the name
and the argument of `serve` must never change.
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
    """Turn the `_clkernels` package of an unbuilt checkout into a working loader.

    `loader` is that package's import name. It gets the plugin's runtime modules, and a store
    that has the kernels' sources but no compiled code.
    """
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
    """Build a store, in memory, of the declared kernels of the project that contains `folder`."""
    from ..build.store import checkout_of, store_files, zipped
    from ..config import load_project
    from ..project.inputs import declared_inputs

    root = _find_project_root(folder)
    inputs = declared_inputs(load_project(root))
    checkout = checkout_of(root, None, is_editable=True)
    store = store_files(inputs, {}, {}, checkout=checkout)
    return zipfile.Path(io.BytesIO(zipped(store)))


def _find_project_root(folder: Path) -> Path:
    """Return the nearest parent of `folder` whose pyproject.toml has `[tool.clkernels]`."""
    for parent in folder.parents:
        if read_table(parent) is not None:
            return parent
    raise ClKernelsError("this package was built without setuptools-clkernels")
