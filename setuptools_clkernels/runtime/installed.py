"""The index that was installed beside this loader."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from importlib import resources
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .core.errors import DamagedDataError
from .core.store import INDEX_FILE

if TYPE_CHECKING:
    from .core.store.index import Index

_PACKAGE = __name__.rpartition(".")[0]
# For a plain folder, importlib.resources takes 2 ms of imports to give this same path.
_IS_PLAIN = type(__spec__.loader) is SourceFileLoader
_FOLDER = Path(__file__).parent if _IS_PLAIN else resources.files(_PACKAGE)

_IS_NUITKA = "__compiled__" in globals()
IS_FROZEN = _IS_NUITKA or getattr(sys, "frozen", False)


def take_store_from(make: Callable[[], Any]) -> None:
    """For an unbuilt checkout, whose store the plugin makes when it is first needed."""
    _stores.insert(0, make)


def _own_folder() -> Any:
    if IS_FROZEN and not (_FOLDER / INDEX_FILE).is_file():
        raise DamagedDataError(f"this frozen application has no {_PACKAGE}/{INDEX_FILE}")
    return _FOLDER


_stores = [_own_folder]


@cache
def installed_index() -> Index:
    from .core.store.index import Index

    return Index(_stores[0]())


def index_on_disk() -> Path | None:
    """None in a zip, and in a checkout that is not built."""
    return Path(__file__).with_name(INDEX_FILE) if _IS_PLAIN and len(_stores) == 1 else None


def remedy() -> str:
    """What to do about files that are missing or damaged."""
    if _IS_NUITKA:
        return f"Compile it with Nuitka's option --include-package-data={_PACKAGE}"
    if IS_FROZEN:
        return (
            f"Freeze it with that folder's data: for PyInstaller, --collect-data {_PACKAGE}"
        )
    return "Reinstall the package"
