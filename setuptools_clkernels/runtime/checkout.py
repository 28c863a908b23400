"""Follows the edits to the checkout that a development build was made from.

A wheel does not hold this module.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import sys
import warnings
from pathlib import Path

from .expansion.declared import expanded_text
from .options import Options
from .source import digest
from .store import Declaration, Index


class _CheckoutIndex(Index):
    def __init__(self, stored: Index, project: Path) -> None:
        vars(self).update(vars(stored))
        self.project = project

    def source_text(self, declaration: Declaration, options: Options) -> str:
        return expanded_text(self, declaration, options, self.project)

    def edited_file(self, declaration: Declaration) -> str | None:
        stamps = declaration.stamps.items()
        return next(
            (path for path, old in stamps if stamp(self.project / path) != old), None
        )


def follow_edits(index: Index) -> Index:
    """Return an index that reads the checkout's files, or `index` if it has left that."""
    project = index.fields["project"] or _find_project(index)
    return _CheckoutIndex(index, Path(project)) if project else index


def stamp(file: Path) -> str:
    """Return a file's digest, which is empty if there is no such file."""
    try:
        return digest(file.read_bytes())
    except OSError:
        return ""


def settings_stamp(table: object) -> str:
    """Return the digest of `[tool.clkernels]`, as TOML gives it."""
    return digest(json.dumps(table, default=str).encode())


def _find_project(index: Index) -> Path | None:
    """Find the checkout that the index is in, and warn if its settings have changed.

    The path is relative, so that a copy of the checkout follows its own files, and a
    shipped folder none. setuptools' strict editable mode moves the folder within it.
    """
    if not isinstance(index.root, Path):
        return None
    relative, settings = index.fields["checkout"]
    above = index.root.parents if index.fields["editable"] else ()
    for root in (index.root / relative, *above):
        with contextlib.suppress(OSError):
            if b"clkernels" in (data := (root / "pyproject.toml").read_bytes()):
                if _current_stamp(data) not in (settings, None):
                    warnings.warn(
                        f"[tool.clkernels] in {root.resolve()} changed after the kernels were "
                        "built, and the old settings still apply; install or build the "
                        "package again",
                        stacklevel=2,
                    )
                return Path(root).resolve()
    return None


def _current_stamp(pyproject: bytes) -> str | None:
    """Return the stamp of the settings, or None if that cannot be told, as without tomli."""
    try:
        toml = importlib.import_module(
            "tomllib" if sys.version_info >= (3, 11) else "tomli"
        )
        return settings_stamp(
            toml.loads(pyproject.decode("utf-8-sig"))["tool"]["clkernels"]
        )
    except (ImportError, ValueError, KeyError):
        return None
