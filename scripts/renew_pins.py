"""Pins each downloaded tool to the packages that Debian unstable has today.

    python scripts/renew_pins.py [MIRROR]

MIRROR is the URL of a Debian mirror, by default the one in this machine's apt configuration.
Afterwards, run `make test test-runtimes`. A newer `ocloc` may need a new table of macros.
"""

import hashlib
import json
import lzma
import sys
import tempfile
import urllib.request
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path
from urllib.parse import quote

from setuptools_clkernels.toolchain.mirrors import mirror_of_apt
from setuptools_clkernels.toolchain.pins import PINS_FILE, Package
from setuptools_clkernels.toolchain.unpacking import unpack


def fetch(mirror: str, path: str) -> bytes:
    with urllib.request.urlopen(f"{mirror}/{quote(path)}", timeout=60) as response:
        return response.read()


def read_index(mirror: str) -> dict[str, Message]:
    """Return each package's description, by name. Of several versions, the last wins."""
    compressed = fetch(mirror, "dists/sid/main/binary-amd64/Packages.xz")
    paragraphs = lzma.decompress(compressed).decode().strip().split("\n\n")
    descriptions = map(HeaderParser().parsestr, paragraphs)
    return {description["Package"]: description for description in descriptions}


def with_dependencies(names: list[str], index: dict[str, Message]) -> list[str]:
    found = list(names)
    for name in found:  # the list grows meanwhile
        for requirement in filter(None, index[name].get("Depends", "").split(", ")):
            dependency = requirement.split()[0]
            if dependency not in found:
                found.append(dependency)
    return sorted(found)


def pin(mirror: str, description: Message, wanted_files: str) -> Package | None:
    """Describe a package, unless it has none of the wanted files."""
    path = description["Filename"]
    data = fetch(mirror, path)
    sha256 = hashlib.sha256(data).hexdigest()
    if sha256 != description["SHA256"]:
        sys.exit(f"{path} does not match the mirror's index")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "package.deb")
        file.write_bytes(data)
        if not unpack(file, wanted_files, Path(folder)):
            return None
    return Package(path, len(data), sha256, hashlib.sha1(data).hexdigest())


def main() -> None:
    mirror = sys.argv[1].rstrip("/") if sys.argv[1:] else mirror_of_apt()
    if not mirror:
        sys.exit("This machine's apt has no Debian mirror. Give the URL of one.")
    index = read_index(mirror)
    tools = json.loads(PINS_FILE.read_bytes())
    for tool in tools.values():
        names = with_dependencies(tool["debian_names"], index)
        packages = [pin(mirror, index[name], tool["files"]) for name in names]
        tool["packages"] = [package._asdict() for package in packages if package]
    PINS_FILE.write_bytes(json.dumps(tools, indent=2).encode() + b"\n")


if __name__ == "__main__":
    main()
