"""Reads `pins.json`, which says exactly which Debian packages make up each tool."""

from __future__ import annotations

import json
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PINS_FILE = Path(__file__).with_name("pins.json")


class Package(NamedTuple):
    """One .deb file."""

    path: str  # inside a Debian mirror
    size: int  # in bytes
    sha256: str
    sha1: str  # Debian's snapshot archive finds a file by this

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.path).name


class Tool(NamedTuple):
    """Some packages, whose useful files are unpacked side by side into one folder."""

    name: str
    files: str  # a regular expression for the paths of those files, inside the packages
    packages: list[Package]


def pinned_tool(name: str) -> Tool:
    """Return the tool that `pins.json` has under this name."""
    fields = json.loads(PINS_FILE.read_bytes())[name]
    packages = [Package(**package) for package in fields["packages"]]
    return Tool(name, fields["files"], packages)
