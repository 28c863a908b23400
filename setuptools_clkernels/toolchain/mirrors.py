"""Lists the places from which a Debian package can be fetched."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from .pins import Package

MIRROR_VARIABLE = "CLKERNELS_DEBIAN_MIRROR"
# Mirrors drop a file when Debian replaces it. This archive keeps every file, but is slow.
SNAPSHOT_ARCHIVE = "https://snapshot.debian.org/file"
_SNAPSHOT_ATTEMPTS = 4
_WEB_SCHEMES = ("http://", "https://")
_APT_MIRROR_LIST = "mirror+file:"


class Place(NamedTuple):
    """Where one package may be."""

    location: str | Path  # a URL, or a file on this machine
    attempts: int = 1

    def __str__(self) -> str:
        """Name the place for a message, without any login that its URL may hold."""
        if isinstance(self.location, Path):
            return str(self.location.parent)
        return urlsplit(self.location).netloc.rpartition("@")[2]


def is_turned_off() -> bool:
    """Tell whether the user wants only the tools that are installed on this machine."""
    return os.environ.get(MIRROR_VARIABLE) == "none"


def places_for(package: Package) -> list[Place]:
    """List the places to try, in order."""
    places = []
    mirror = os.environ.get(MIRROR_VARIABLE) or mirror_of_apt()
    if mirror and mirror.startswith(_WEB_SCHEMES):
        places.append(Place(f"{mirror.rstrip('/')}/{quote(package.path)}"))
    elif mirror:
        # The folder may be a whole mirror, or hold only the files.
        folder = Path(mirror.removeprefix("file:")).expanduser()
        in_a_mirror = folder / package.path
        file = in_a_mirror if in_a_mirror.exists() else folder / package.file_name
        places.append(Place(file))
    places.append(Place(f"{SNAPSHOT_ARCHIVE}/{package.sha1}", _SNAPSHOT_ATTEMPTS))
    return places


def mirror_of_apt() -> str | None:
    """Return the Debian mirror in this machine's apt configuration, if it has one."""
    command = ["apt-get", "indextargets", "--no-release-info"]
    command += ["--format", "$(COMPONENT) $(REPO_URI)"]
    try:
        listing = subprocess.run(
            command, capture_output=True, text=True, check=False
        ).stdout
        for line in listing.splitlines():
            component, _, address = line.partition(" ")
            address = _first_in_mirror_list(address).rstrip("/")
            # Other repositories, such as Ubuntu's or a vendor's, lack our packages.
            if component == "main" and address.endswith("/debian"):
                return address
    except OSError:  # there is no apt here
        pass
    return None


def _first_in_mirror_list(address: str) -> str:
    """Follow an address that names a file of mirrors, as in Debian's cloud images."""
    if not address.startswith(_APT_MIRROR_LIST):
        return address
    file = Path(address.removeprefix(_APT_MIRROR_LIST))
    lines = file.read_text("utf-8").splitlines()
    return next((line.split()[0] for line in lines if line.startswith(_WEB_SCHEMES)), "")
