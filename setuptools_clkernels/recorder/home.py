"""Makes a separate home folder for a command that runs under a profile (`--as`).

A package may cache what it learns about the profile's GPU. The user's next normal run
must not find that cache.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..messages import warn

# The variables that name the user's folders, and where each points in the separate home.
_FOLDER_VARIABLES = {
    "HOME": ".",
    "USERPROFILE": ".",
    "XDG_CACHE_HOME": ".cache",
    "LOCALAPPDATA": ".cache",
    "WIN_PD_OVERRIDE_LOCAL_APPDATA": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "APPDATA": ".config",
    "WIN_PD_OVERRIDE_APPDATA": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
_TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP")
# The name of any variable that is about a cache, except those of pip and uv.
_CACHE_VARIABLE = re.compile(r"(?!PIP_|UV_)\w*CACHE\w*")
# These are shared with the real home, because the command may install packages, as tox does.
_INSTALLER_FOLDERS = (
    ".pip",
    ".config/pip",
    ".cache/pip",
    ".config/uv",
    ".cache/uv",
    ".local/share/uv",
    ".conda",
    ".pyenv",
    ".ssh",
    ".config/git",
)
# Windows and macOS keep settings and caches here, where Linux uses names with a dot.
_HIDDEN_FOLDERS = ("AppData", "Library")
_MAX_COPIED_BYTES = 1024 * 1024
# A socket's path has at most 103 bytes, and multiprocessing adds 32 to the folder's path.
_MAX_TMPDIR_BYTES = 55


@contextlib.contextmanager
def separate_home(home: Path) -> Iterator[dict[str, str]]:
    """Create `home` and a temporary folder, and yield the variables that point to them."""
    folders = _folders_by_variable(home)
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    _fill_from_real_home(home)
    with tempfile.TemporaryDirectory(
        prefix="clk", dir=_short_temporary_root(), ignore_cleanup_errors=True
    ) as temporary:
        variables = {"PYTHONUSERBASE": site.getuserbase()}
        for name, folder in folders.items():
            variables[name] = str(folder)
        for name in _TEMPORARY_VARIABLES:
            variables[name] = temporary
        yield variables


def _folders_by_variable(home: Path) -> dict[str, Path]:
    """Return a folder inside `home` for each variable that names a user folder or a cache."""
    folders = {name: home / place for name, place in _FOLDER_VARIABLES.items()}
    for name, value in os.environ.items():
        if _CACHE_VARIABLE.fullmatch(name) and Path(value).is_absolute():
            folders.setdefault(name, home / ".cache" / name)
    return folders


def _short_temporary_root() -> str | None:
    """Return "/tmp" if the default temporary folder's path is too long for sockets."""
    if os.name != "posix":
        return None
    default = os.fsencode(tempfile.gettempdir())
    return "/tmp" if len(default) > _MAX_TMPDIR_BYTES else None


def _fill_from_real_home(home: Path) -> None:
    """Link the user's documents and installer folders into `home`, and copy small dotfiles."""
    real_home = Path.home()
    entries = set(real_home.glob("*"))
    entries.update(real_home / name for name in _INSTALLER_FOLDERS)
    not_linked = []
    for entry in sorted(filter(os.path.exists, entries)):
        name = entry.relative_to(real_home).as_posix()
        is_hidden = name.startswith(".") or name in _HIDDEN_FOLDERS
        if name in _INSTALLER_FOLDERS or not is_hidden:
            try:
                _link(entry.resolve(), home / name)
            except OSError:
                not_linked.append(name)
        elif entry.is_file() and entry.stat().st_size <= _MAX_COPIED_BYTES:
            # If we cannot read the file, the command could not have read it either.
            with contextlib.suppress(OSError):
                shutil.copy(entry, home / name)
    if not_linked:
        names = ", ".join(not_linked)
        warn(f"the command's home folder lacks {names}, which cannot be linked")


def _link(original: Path, link: Path) -> None:
    # Windows allows symbolic links only in Developer Mode, but junctions and hard links always.
    if sys.platform != "win32":
        link.symlink_to(original)
    elif original.is_dir():
        import _winapi

        _winapi.CreateJunction(str(original), str(link))
    else:
        link.hardlink_to(original)
