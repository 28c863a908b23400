"""Writes a pack's wheel: a loader with its store, and a start-up hook that enables it."""

from __future__ import annotations

import base64
import hashlib
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from .. import __version__
from ..build.distributions import this_platform
from ..build.embed import FOLDER, RUNTIME, loader_folder
from ..build.pipeline import Build
from ..build.store import zipped
from ..errors import ClKernelsError
from ..messages import say
from ..runtime.cache import write_whole
from ..runtime.digests import digest

GENERATOR = "Generator: setuptools-clkernels"  # in the WHEEL file of every pack
MARK = "# This package is a pack, made by `clkernels pack`."  # in its `__init__.py`
# A version that is made from the wheel's content is this prefix and a digest.
_CONTENT_VERSION_PREFIX = "0+c"
_CONTENT_VERSION_DIGITS = 10

# A pack's `__init__.py` is `on_import.py` and then this. Nothing else runs at start-up.
_START = f'''

{MARK}
import os


def _patch() -> None:
    from .{FOLDER} import patch_pyopencl

    patch_pyopencl()


def start() -> None:
    """Do nothing more than this import has done. A .start file must name a function."""


if os.environ.get("CLKERNELS_REPORT"):
    _patch()  # the report starts now, since only forked workers may import pyopencl
else:
    when_imported(_patch)
'''
_METADATA = """\
Metadata-Version: 2.1
Name: {name}
Version: {version}
Summary: Prebuilt OpenCL programs, which PyOpenCL finds by itself
Requires-Python: >=3.10
"""
_WHEEL = """\
Wheel-Version: 1.0
{generator} {release}
Root-Is-Purelib: true
Tag: {tag}
"""


def write_wheel(into: Path, name: str, version: str | None, built: Build) -> Path:
    """Write a pack's wheel into the folder `into`, and return the wheel's path.

    Without a `version`, the version is a digest of the content, so that pip replaces an
    installed pack that differs. Earlier wheels with such a version are then deleted.
    """
    files = _package_files(name, built)
    platform = this_platform() if "host" in built.vendors else "any"
    tag = f"py3-none-{platform}"
    normalized_name = re.sub("_+", "_", name).lower()
    earlier_wheels = set()
    if not version:
        version = _content_version(files)
        earlier_wheels = _packs_with_content_version(into, normalized_name)

    dist_info = f"{normalized_name}-{version}.dist-info"
    metadata = _METADATA.format(name=name, version=version)
    wheel_metadata = _WHEEL.format(generator=GENERATOR, release=__version__, tag=tag)
    files[f"{dist_info}/METADATA"] = metadata.encode()
    files[f"{dist_info}/WHEEL"] = wheel_metadata.encode()
    files[f"{dist_info}/RECORD"] = _list_of_files(files, dist_info).encode()

    wheel = into / f"{normalized_name}-{version}-{tag}.whl"
    if wheel.exists() and not _is_pack_wheel(wheel):
        raise ClKernelsError(
            f"{wheel} exists, and is no pack; choose another name or folder"
        )
    write_whole(wheel, zipped(files))
    for earlier in earlier_wheels - {wheel}:
        earlier.unlink()
        say(f"removed the earlier pack {earlier}; with --version, each is kept")
    return wheel


def _package_files(name: str, built: Build) -> dict[str, bytes]:
    """Return the content of each file in the wheel, except the metadata, by path."""
    files = {
        f"{name}/__init__.py": (RUNTIME / "on_import.py").read_bytes() + _START.encode(),
        f"{name}.pth": f"import {name}\n".encode(),
        f"{name}.start": f"{name}:start\n".encode(),  # PEP 829's successor to that import
    }
    for path, data in loader_folder(built.store, built.notices).items():
        files[f"{name}/{FOLDER}/{path}"] = data
    return files


def _content_version(files: Mapping[str, bytes]) -> str:
    content_digest = digest(b"".join(files.values()))
    return _CONTENT_VERSION_PREFIX + content_digest[:_CONTENT_VERSION_DIGITS]


def _packs_with_content_version(folder: Path, normalized_name: str) -> set[Path]:
    """Return the wheels of one pack in `folder` that were made without --version."""
    wheels = folder.glob(f"{normalized_name}-{_CONTENT_VERSION_PREFIX}*.whl")
    return {wheel for wheel in wheels if _is_pack_wheel(wheel)}


def _list_of_files(files: Mapping[str, bytes], dist_info: str) -> str:
    """Return the text of the wheel's RECORD file, with each file's hash and size."""
    lines = []
    for path, data in files.items():
        sha256 = hashlib.sha256(data).digest()
        encoded_hash = base64.urlsafe_b64encode(sha256).decode().rstrip("=")
        lines.append(f"{path},sha256={encoded_hash},{len(data)}\n")
    lines.append(f"{dist_info}/RECORD,,\n")
    return "".join(lines)


def _is_pack_wheel(wheel: Path) -> bool:
    """Tell whether a file is a wheel that `clkernels pack` wrote."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if name.endswith(".dist-info/WHEEL") and GENERATOR.encode() in archive.read(
                    name
                ):
                    return True
    except (OSError, zipfile.BadZipFile):
        return False
    return False
