"""Packs ROCm's device libraries as a wheel, so that the amd target needs only pip.

    python scripts/build_rocm_wheel.py [--package FILE_OR_URL [--sha256 HASH]] [--into FOLDER]

They come from one Debian package, which is checked against its hash.
"""

import argparse
import hashlib
import io
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Sequence
from pathlib import Path

NAME, VERSION = "clkernels_rocm_device_libs", "7.0.2"
PACKAGE = "rocm-device-libs-21_7.0.2+dfsg-3_amd64.deb"
# Debian's snapshots keep each file for good, under its SHA-1. Its mirrors drop old ones.
PLACES = (
    "https://snapshot.debian.org/file/a76d754bfdc6223cb31212ecfe5fca0482c3c723",
    f"http://deb.debian.org/debian/pool/main/r/rocm-llvm/{PACKAGE}",
)
SHA256 = "5b22b3d5acaf1a282a4a6404d387c356899100f389564d7b27c2000885683287"
NOT_FOR_OPENCL = ("asanrtl.bc", "hip.bc")
PYPROJECT = f"""
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "{NAME}"
version = "{VERSION}"
description = "AMD's ROCm device libraries as LLVM bitcode, for setuptools-clkernels"
license = "NCSA"
license-files = ["copyright"]

[tool.setuptools.package-data]
{NAME} = ["bitcode/*.bc"]
"""


def read(place: str) -> bytes:
    if "://" not in place:
        return Path(place).read_bytes()
    with urllib.request.urlopen(place, timeout=60) as response:
        return response.read()


def read_package(places: Sequence[str], sha256: str) -> bytes:
    """From the first place that has it."""
    problems = []
    for place in places:
        try:
            if hashlib.sha256(data := read(place)).hexdigest() == sha256:
                return data
            problems.append(f"{place} is another file: its SHA-256 differs")
        except OSError as error:
            problems.append(f"{place} cannot be read: {error}")
    sys.exit("\n".join([*problems, f"Get {PACKAGE} elsewhere, and give it as --package."]))


def files_of(package: bytes) -> dict[str, bytes]:
    """A .deb is an ar archive, whose last member is the tar of its files."""
    member_header = 60
    data = package[package.index(b"data.tar.xz") + member_header :]
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        members = (member for member in archive if member.isfile())
        return {Path(m.name).name: archive.extractfile(m).read() for m in members}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--package", metavar="FILE_OR_URL")
    parser.add_argument(
        "--sha256", default=SHA256, help="that of another release's package"
    )
    parser.add_argument("--into", default="dist", metavar="FOLDER")
    arguments = parser.parse_args()
    places = [arguments.package] if arguments.package else PLACES
    files = files_of(read_package(places, arguments.sha256))
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / NAME / "bitcode").mkdir(parents=True)
        (project / NAME / "__init__.py").touch()
        (project / "pyproject.toml").write_text(PYPROJECT)
        (project / "copyright").write_bytes(files["copyright"])
        for name, data in files.items():
            if name.endswith(".bc") and name not in NOT_FOR_OPENCL:
                (project / NAME / "bitcode" / name).write_bytes(data)
        pip = [sys.executable, "-m", "pip", "wheel", "-qq", "--wheel-dir", arguments.into]
        subprocess.run([*pip, project], check=True)
    print(Path(arguments.into, f"{NAME}-{VERSION}-py3-none-any.whl"))


if __name__ == "__main__":
    main()
