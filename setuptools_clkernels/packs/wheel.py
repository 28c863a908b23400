"""A pack's wheel: a loader, and the start-up hook that switches it on."""

from __future__ import annotations

import base64
import hashlib
import importlib.util
import keyword
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .. import __version__
from ..build.embed import FOLDER, RUNTIME, embed
from ..build.run import Build
from ..build.tags import this_platform
from ..errors import ClKernelsError
from ..files import write_whole, zipped
from ..runtime.source import digest

_MARK = "# This package is a pack, made by `clkernels pack`."
# With `on_import.py` before it, this is all that a Python runs as it starts.
_START = f"""

{_MARK}
def _start() -> None:
    from .{FOLDER} import patch_pyopencl

    patch_pyopencl()


when_imported(_start)
"""
_METADATA = """\
Metadata-Version: 2.1
Name: {name}
Version: {version}
Summary: Prebuilt OpenCL programs, which PyOpenCL finds by itself
Requires-Python: >=3.10
"""
_WHEEL = """\
Wheel-Version: 1.0
Generator: setuptools-clkernels {release}
Root-Is-Purelib: true
Tag: {tag}
"""


def check_name(name: str) -> None:
    """Raise ClKernelsError unless a package of this name can be installed, and harm none."""
    if not re.fullmatch(
        r"[A-Za-z](\w{0,98}[A-Za-z0-9])?", name, re.ASCII
    ) or keyword.iskeyword(name):
        raise ClKernelsError(
            f"the name {name!r:.120} is not both a package's and a distribution's; "
            "use letters, digits and underscores, as in my_kernels"
        )
    # A folder with no __init__.py, such as the one for the wheel, has no origin.
    origin = (spec := importlib.util.find_spec(name)) and spec.origin
    if origin and not (
        Path(origin).is_file() and _MARK.encode() in Path(origin).read_bytes()
    ):
        raise ClKernelsError(
            f"the name {name} is that of a module, which the pack would replace; "
            f"take another, such as {name}_kernels"
        )


def write_wheel(
    into: Path, name: str, version: str | None, store: Mapping[str, bytes], built: Build
) -> Path:
    """Without a `version`, it follows the content, so that pip replaces an earlier pack."""
    files = {
        f"{name}/__init__.py": (RUNTIME / "on_import.py").read_bytes() + _START.encode(),
        f"{name}.pth": f"import {name}\n".encode(),
    }
    with tempfile.TemporaryDirectory(prefix="clkernels-") as scratch:
        for file in embed(
            Path(scratch, name), store, in_place=False, notices=built.notices
        ):
            files[file.relative_to(scratch).as_posix()] = file.read_bytes()
    tag = f"py3-none-{this_platform() if built.has_host_code else 'any'}"
    stem = re.sub("_+", "_", name).lower()
    earlier = [] if version else list(into.glob(f"{stem}-0+*.whl"))
    version = version or f"0+c{digest(b''.join(files.values()))[:10]}"
    about = f"{stem}-{version}.dist-info"
    files[f"{about}/METADATA"] = _METADATA.format(name=name, version=version).encode()
    files[f"{about}/WHEEL"] = _WHEEL.format(release=__version__, tag=tag).encode()
    record = [f"{path},sha256={_hash(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    write_whole(wheel := into / f"{stem}-{version}-{tag}.whl", zipped(files))
    for file in set(earlier) - {wheel}:
        file.unlink()
    return wheel


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
