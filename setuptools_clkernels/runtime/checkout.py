"""Reads a declared kernel from the checkout that the package was built in.

A wheel does not include this module.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import sys
from functools import lru_cache
from pathlib import Path

from .digests import digest
from .errors import SourceError
from .expansion.declared import expanded_text
from .options import Options
from .store import Declaration, Index


def current_text(index: Index, declaration: Declaration, options: Options) -> str | None:
    """Return a kernel's text as its files are now, or None if the package left its checkout.

    Raises SourceError if the declarations have changed since the build.
    """
    assert index.checkout
    project = _project_folder(index)
    if project is None:
        return None
    pyproject = (project / "pyproject.toml").read_bytes()
    is_same_file = digest(pyproject) == index.checkout.pyproject
    if not is_same_file and declarations_digest(pyproject) != index.checkout.declarations:
        raise SourceError(
            f"[tool.clkernels.kernels] in {project} changed after the package was built; "
            "install or build the package again, and restart this process"
        )
    return expanded_text(index, declaration, options, project)


@lru_cache(maxsize=4)
def declarations_digest(pyproject: bytes) -> str | None:
    """Return the digest of `[tool.clkernels.kernels]`, or None if it cannot be read."""
    try:
        name = "tomllib" if sys.version_info >= (3, 11) else "tomli"
        settings = importlib.import_module(name).loads(pyproject.decode("utf-8-sig"))
        kernels = settings["tool"]["clkernels"].get("kernels")
    except (ImportError, ValueError, KeyError):
        return None
    return digest(json.dumps(kernels, default=str).encode())


@lru_cache(maxsize=4)
def _project_folder(index: Index) -> Path | None:
    """Find the folder of the project's pyproject.toml.

    Its path is stored relative to the index. So a copy of the checkout reads its own
    files, and a package that was copied out of the checkout reads none.
    """
    assert index.checkout
    stored = Path(index.checkout.project)
    if stored.is_absolute():  # the plugin made this index in memory
        return stored
    if not isinstance(index.root, Path):
        return None
    folders = [index.root / stored]
    if index.checkout.is_editable:  # setuptools' strict mode moves it within the checkout
        folders += index.root.parents
    for folder in folders:
        with contextlib.suppress(OSError):
            if b"clkernels" in (folder / "pyproject.toml").read_bytes():
                return folder.resolve()
    return None
