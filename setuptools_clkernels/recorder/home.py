"""Gives a run as another device a home folder of its own.

What a package learns of the pretended GPU, it may keep in a cache. The user's next plain
run must not find that.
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

_FOLDERS = {
    **dict.fromkeys(("HOME", "USERPROFILE"), "."),
    **dict.fromkeys(
        ("XDG_CACHE_HOME", "LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), ".cache"
    ),
    **dict.fromkeys(("XDG_CONFIG_HOME", "APPDATA", "WIN_PD_OVERRIDE_APPDATA"), ".config"),
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
_NAMES_A_CACHE = re.compile(r"(?!PIP_|UV_)\w*CACHE\w*")
# The command may install things, as tox does.
_OF_INSTALLERS = (
    *(".pip", ".config/pip", ".cache/pip", ".config/uv", ".cache/uv", ".local/share/uv"),
    *(".conda", ".pyenv", ".ssh", ".config/git"),
)
_HIDDEN = ("AppData", "Library")  # as names with a dot are elsewhere
_LARGEST_COPY = 1 << 20
# A socket's path has at most 103 bytes, and multiprocessing puts 32 after the folder's.
_LONGEST_TMPDIR = 55


@contextlib.contextmanager
def separate_home(home: Path) -> Iterator[dict[str, str]]:
    """Make the folder `home` and a temporary one, and give the variables that lead there."""
    folders = {name: home / place for name, place in _FOLDERS.items()}
    for name, value in os.environ.items():
        if _NAMES_A_CACHE.fullmatch(name) and Path(value).is_absolute():
            folders.setdefault(name, home / ".cache" / name)
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    _fill(home)
    is_long = (
        os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > _LONGEST_TMPDIR
    )
    with tempfile.TemporaryDirectory(
        prefix="clk", dir="/tmp" if is_long else None, ignore_cleanup_errors=True
    ) as temporary:
        yield {
            "PYTHONUSERBASE": site.getuserbase(),
            **{name: str(folder) for name, folder in folders.items()},
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temporary),
        }


def _fill(home: Path) -> None:
    """Link in the user's documents and installers' folders, and copy small settings files."""
    real_home, missing = Path.home(), []
    entries = {*real_home.glob("*"), *(real_home / name for name in _OF_INSTALLERS)}
    for entry in sorted(filter(os.path.exists, entries)):
        name = entry.relative_to(real_home).as_posix()
        if name in _OF_INSTALLERS or not (name.startswith(".") or name in _HIDDEN):
            try:
                _link(entry.resolve(), home / name)
            except OSError:
                missing.append(name)
        elif entry.is_file() and entry.stat().st_size <= _LARGEST_COPY:
            with contextlib.suppress(OSError):  # the command could not read it either
                shutil.copy(entry, home / name)
    if missing:
        warn(
            f"the command's home folder lacks {', '.join(missing)}, which cannot be linked"
        )


def _link(target: Path, link: Path) -> None:
    # Windows allows symbolic links only in Developer Mode, and these two kinds always.
    if sys.platform != "win32":
        link.symlink_to(target)
    elif target.is_dir():
        import _winapi

        _winapi.CreateJunction(str(target), str(link))
    else:
        link.hardlink_to(target)
