"""A home folder of its own for a run as another device.

What a package learns of the pretended GPU, it may keep in a cache. The user's next plain
run must not find that, and the driver's own cache would hide what a build takes.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import site
from pathlib import Path

_FOLDERS = {
    **dict.fromkeys(("HOME", "USERPROFILE"), "."),
    **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), ".tmp"),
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


def own_home(home: Path) -> dict[str, str]:
    """Make the folder `home`, and give the variables that lead a command there.

    It has links to the user's documents and to installers' folders, and copies of the
    small hidden files, which hold settings.
    """
    variables = {name: home / place for name, place in _FOLDERS.items()}
    for name, value in os.environ.items():
        if _NAMES_A_CACHE.fullmatch(name) and Path(value).is_absolute():
            variables.setdefault(name, home / ".cache" / name)
    for folder in variables.values():
        folder.mkdir(parents=True, exist_ok=True)
    real = Path.home()
    for entry in (*real.glob("*"), *(real / name for name in _OF_INSTALLERS)):
        name = entry.relative_to(real).as_posix()
        with contextlib.suppress(OSError):  # the command may well do without it
            if name in _OF_INSTALLERS or not (name.startswith(".") or name in _HIDDEN):
                (home / name).symlink_to(entry.resolve(strict=True))
            elif entry.is_file() and entry.stat().st_size <= _LARGEST_COPY:
                shutil.copy(entry, home / name)
    return {
        "PYTHONUSERBASE": site.getuserbase(),
        **{n: str(f) for n, f in variables.items()},
    }
