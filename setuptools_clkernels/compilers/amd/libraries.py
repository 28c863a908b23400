"""Finds ROCm's device libraries, which hold AMD's built-in functions."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ...config import Project
from ..clang.tool import package_file
from ..errors import MissingToolError

COMPANION = "clkernels_rocm_device_libs"  # what scripts/build_rocm_wheel.py packs

_BELOW_A_PREFIX = (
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
    """Find the folder of the bitcode files. Raises MissingToolError."""
    named = (
        os.environ.get("CLKERNELS_ROCM_DEVICE_LIBS") or project.settings.rocm_device_libs
    )
    for prefix in [project.root / named] if named else _usual_prefixes():
        for pattern in _BELOW_A_PREFIX:
            # This file marks a set that is new enough for code object version 5.
            for marker in sorted(prefix.glob(f"{pattern}/oclc_abi_version_500.bc")):
                if marker.with_name("opencl.bc").exists():
                    return marker.parent.resolve()
    place = f"in {named}" if named else "installed"
    raise MissingToolError(f"ROCm's device libraries are not {place}; {_REMEDY}")


def _usual_prefixes() -> Iterator[Path]:
    if companion := package_file(COMPANION, "bitcode"):
        yield companion
    for variable in ("ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"):
        if value := os.environ.get(variable):
            yield Path(value)
    yield from (Path(sys.prefix), Path(sys.base_prefix), Path("/opt/rocm"))
    newest_first = sorted(
        Path("/opt").glob("rocm-*"),
        key=lambda path: [-int(number) for number in re.findall(r"\d+", path.name)],
    )
    yield from (*newest_first, Path("/usr"))
