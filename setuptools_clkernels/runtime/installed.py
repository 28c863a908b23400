"""Opens the data that is installed beside this loader, and tells freezers of it."""

import sys
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from .cache import cache_root, write_whole
from .store import Index

_PACKAGE = __name__.rpartition(".")[0]
IS_FROZEN = getattr(sys, "frozen", False)
_PYINSTALLER_HOOK = f"""\
from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files({_PACKAGE!r})
"""


def data_folder() -> Any:
    """Return the folder of the index. For an unbuilt checkout, the plugin replaces this."""
    folder = Path(__file__).parent  # in a checkout, that is not the package's own folder
    return folder if folder.is_dir() or IS_FROZEN else resources.files(_PACKAGE)


@cache
def installed_index() -> Index:
    """Read the index, once in a process. It names all else by content, so none can change."""
    index = Index(data_folder())
    if index.is_of_a_checkout:
        from .checkout import follow_edits  # only a development build has this module

        return follow_edits(index)
    return index


def remedy() -> str:
    """Say what to do about files that are missing or damaged."""
    if IS_FROZEN:
        return (
            f"Freeze it with that folder's data: for PyInstaller, --collect-data {_PACKAGE}"
        )
    return "Reinstall the package, or restart this process if it was just upgraded"


def hook_dirs() -> list[str]:
    """Give PyInstaller, which calls this entry point, a hook that takes the data along.

    The hook is written now, since its file's name is not one that a wheel should hold.
    """
    folder = cache_root() / "pyinstaller" / _PACKAGE
    write_whole(folder / f"hook-{_PACKAGE}.py", _PYINSTALLER_HOOK.encode())
    return [str(folder)]
