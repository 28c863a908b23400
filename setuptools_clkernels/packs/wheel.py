"""Writes a pack's wheel: a loader, and the start-up hook that switches it on."""

from __future__ import annotations

import base64
import hashlib
import re
import tempfile
import zipfile
from pathlib import Path

from .. import __version__
from ..build.distributions import this_platform
from ..build.embed import FOLDER, RUNTIME, embed
from ..build.pipeline import Build
from ..build.store import zipped
from ..errors import ClKernelsError
from ..messages import say
from ..runtime.cache import write_whole
from ..runtime.digests import digest

GENERATOR = "Generator: setuptools-clkernels"  # in the file WHEEL of every pack
MARK = "# This package is a pack, made by `clkernels pack`."
# With `on_import.py` before it, this is all that a Python runs as it starts.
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
    """Write the wheel into the folder `into`, and return its path.

    Without a `version`, that follows the content, so that pip replaces an earlier pack.
    """
    files = {
        f"{name}/__init__.py": (RUNTIME / "on_import.py").read_bytes() + _START.encode(),
        f"{name}.pth": f"import {name}\n".encode(),
        f"{name}.start": f"{name}:start\n".encode(),  # in place of that line, by PEP 829
    }
    with tempfile.TemporaryDirectory(prefix="clkernels-") as scratch:
        for file in embed(
            Path(scratch, name), built.store, in_place=False, notices=built.notices
        ):
            files[file.relative_to(scratch).as_posix()] = file.read_bytes()
    tag = f"py3-none-{this_platform() if 'host' in built.vendors else 'any'}"
    stem = re.sub("_+", "_", name).lower()
    earlier = [] if version else list(filter(_is_a_pack, into.glob(f"{stem}-0+c*.whl")))
    version = version or f"0+c{digest(b''.join(files.values()))[:10]}"
    about = f"{stem}-{version}.dist-info"
    files[f"{about}/METADATA"] = _METADATA.format(name=name, version=version).encode()
    files[f"{about}/WHEEL"] = _WHEEL.format(
        generator=GENERATOR, release=__version__, tag=tag
    ).encode()
    record = [f"{path},sha256={_hash(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    wheel = into / f"{stem}-{version}-{tag}.whl"
    if wheel.exists() and not _is_a_pack(wheel):
        raise ClKernelsError(
            f"{wheel} exists, and is no pack; choose another name or folder"
        )
    write_whole(wheel, zipped(files))
    for file in set(earlier) - {wheel}:
        file.unlink()
        say(f"removed the earlier pack {file}; with --version, each is kept")
    return wheel


def _is_a_pack(wheel: Path) -> bool:
    """Tell whether `clkernels pack` wrote this file, and not some other project's build."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            names = [
                name for name in archive.namelist() if name.endswith(".dist-info/WHEEL")
            ]
            return any(GENERATOR.encode() in archive.read(name) for name in names)
    except (OSError, zipfile.BadZipFile):
        return False


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
