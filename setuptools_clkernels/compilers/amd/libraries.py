"""Finds ROCm's device libraries, which contain AMD's built-in functions."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ...config import Project
from ..clang.tool import package_file
from ..errors import MissingToolError

# The package in the wheel that scripts/build_rocm_wheel.py makes.
_COMPANION_PACKAGE = "clkernels_rocm_device_libs"
# Libraries that have this file are new enough for version 5 of the code object format.
_VERSION_5_FILE = "oclc_abi_version_500.bc"
_FOLDERS_BELOW_A_PREFIX = (
    ".",
    "amdgcn/bitcode",  # ROCm
    "lib/amdgcn/bitcode",  # conda
    "lib/*/amdgcn/bitcode",  # Debian 12
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",  # Debian 13
)
_REMEDY = (
    "run `python scripts/build_rocm_wheel.py` in a checkout of setuptools-clkernels and "
    "install the wheel that it makes, or name the folder of another copy in "
    "tool.clkernels.rocm-device-libs or CLKERNELS_ROCM_DEVICE_LIBS"
)


def find_libraries(project: Project) -> Path:
    """Return the folder that holds the bitcode files of ROCm's device libraries.

    If the user has named a place, only that place is searched. Raises MissingToolError if
    the libraries are not found.
    """
    named = (
        os.environ.get("CLKERNELS_ROCM_DEVICE_LIBS") or project.settings.rocm_device_libs
    )
    prefixes = [project.root / named] if named else _usual_prefixes()
    for prefix in prefixes:
        if folder := _libraries_below(prefix):
            return folder
    place = f"in {named}" if named else "installed"
    raise MissingToolError(f"ROCm's device libraries are not {place}; {_REMEDY}")


def _libraries_below(prefix: Path) -> Path | None:
    """Return the folder of usable device libraries in an installation prefix, if any."""
    for pattern in _FOLDERS_BELOW_A_PREFIX:
        for file in sorted(prefix.glob(f"{pattern}/{_VERSION_5_FILE}")):
            if file.with_name("opencl.bc").exists():
                return file.parent.resolve()
    return None


def _usual_prefixes() -> Iterator[Path]:
    """Yield the places where the device libraries may be installed, best first."""
    if companion := package_file(_COMPANION_PACKAGE, "bitcode"):
        yield companion
    for variable in ("ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"):
        if value := os.environ.get(variable):
            yield Path(value)
    yield Path(sys.prefix)
    yield Path(sys.base_prefix)
    yield Path("/opt/rocm")
    yield from sorted(Path("/opt").glob("rocm-*"), key=_newest_first)
    yield Path("/usr")


def _newest_first(folder: Path) -> list[int]:
    """Return a sort key that puts a folder such as rocm-6.4.1 before rocm-6.2.0."""
    return [-int(number) for number in re.findall(r"\d+", folder.name)]
