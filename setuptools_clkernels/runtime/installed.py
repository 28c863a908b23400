"""Opens the store that is installed beside this loader, and tells PyInstaller of it."""

import sys
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from .cache import cache_root, write_whole
from .store import Index

IS_FROZEN = getattr(sys, "frozen", False)
_PACKAGE = __name__.rpartition(".")[0]
_PYINSTALLER_HOOK = f"""\
from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files({_PACKAGE!r})
"""


def store_folder() -> Any:
    """Return the folder of the store. In an unbuilt checkout, the plugin replaces this function."""
    # After a build into a checkout, this file's folder is inside the package's own.
    folder = Path(__file__).parent
    return folder if folder.is_dir() or IS_FROZEN else resources.files(_PACKAGE)


@cache
def installed_index() -> Index:
    """Read the index, once in a process.

    It names every other file by content, so an upgrade cannot mix two versions.
    """
    return Index(store_folder())


def remedy_for_damage() -> str:
    """Say what the user should do about files that are missing or damaged."""
    if IS_FROZEN:
        option = f"--collect-data {_PACKAGE}"
        return f"Freeze it with that folder's data: for PyInstaller, {option}"
    return "Reinstall the package, or restart this process if it was just upgraded"


def hook_dirs() -> list[str]:
    """Give PyInstaller a hook that collects the store. It calls this as an entry point.

    The hook is written now, since tools that check wheels reject a file named `hook-….py`.
    """
    folder = cache_root() / "pyinstaller" / _PACKAGE
    write_whole(folder / f"hook-{_PACKAGE}.py", _PYINSTALLER_HOOK.encode())
    return [str(folder)]
