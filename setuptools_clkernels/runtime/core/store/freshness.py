"""Notices edits to the checkout that a development build was made from."""

from __future__ import annotations

import contextlib
import importlib
import json
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path

from ..source.identity import digest


def stamp(file: Path) -> str:
    """Empty if there is no such file."""
    try:
        return digest(file.read_bytes())
    except OSError:
        return ""


def changed_file(root: str, stamps: Mapping[str, str]) -> str | None:
    return next(
        (path for path, old in stamps.items() if stamp(Path(root, path)) != old), None
    )


def settings_stamp(table: object) -> str:
    """Of `[tool.clkernels]`, as TOML gives it."""
    return digest(json.dumps(table, default=str).encode())


def find_project(
    store: Path, relative: str, settings: str, *, is_editable: bool
) -> str | None:
    """The checkout that the folder `store` is in. Warns if its settings have changed.

    The path is relative, so that a copy of the checkout follows its own files, and a
    shipped folder none. setuptools' strict editable mode moves the folder within it.
    """
    for root in (store / relative, *(store.parents if is_editable else ())):
        with contextlib.suppress(OSError):
            if b"clkernels" in (data := (root / "pyproject.toml").read_bytes()):
                if _current_stamp(data) not in (settings, None):
                    warnings.warn(
                        f"[tool.clkernels] in {root.resolve()} changed after the kernels were "
                        "built, and the old settings still apply; install or build the "
                        "package again",
                        stacklevel=2,
                    )
                return str(root.resolve())
    return None


def _current_stamp(pyproject: bytes) -> str | None:
    """None if that cannot be told, as on Python 3.10 without tomli."""
    try:
        toml = importlib.import_module(
            "tomllib" if sys.version_info >= (3, 11) else "tomli"
        )
        return settings_stamp(
            toml.loads(pyproject.decode("utf-8-sig"))["tool"]["clkernels"]
        )
    except (ImportError, ValueError, KeyError):
        return None
