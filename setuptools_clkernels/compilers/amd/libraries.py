"""Finds ROCm's device libraries, which contain AMD's built-in functions."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...messages import say
from ...toolchain.installing import UnavailableError, folder_of
from ...toolchain.pins import pinned_tool
from ..clang.tool import Clang
from ..errors import MissingToolError, NoArtifact
from ..toolbox import Toolbox

_FOLDERS_BELOW_A_PREFIX = (
    ".",
    "amdgcn/bitcode",  # ROCm
    "lib/amdgcn/bitcode",  # conda
    "lib/*/amdgcn/bitcode",  # Debian 12
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",  # Debian 13
)
_TRIAL_PROGRAM = b"__kernel void k(__global float *x) { *x = sqrt(*x); }\n"
_HOW_TO_FETCH = "name amd or all in `targets`, and the build fetches them from Debian"


def find_libraries(toolbox: Toolbox, clang: Clang) -> Path:
    """Return the folder that holds the bitcode files of ROCm's device libraries.

    That is the place which the user has named, or else our pinned release, or else an
    installed one. Raises MissingToolError if there is none that our clang can use.
    """
    project = toolbox.project
    named = (
        os.environ.get("CLKERNELS_ROCM_DEVICE_LIBS") or project.settings.rocm_device_libs
    )
    if named:
        problem = f"ROCm's device libraries are not in {named}"
        return _first_usable([project.root / named], problem, toolbox, clang)
    if not toolbox.may_fetch:
        problem = f"ROCm's device libraries are not installed; {_HOW_TO_FETCH}"
        return _first_usable(_usual_prefixes(), problem, toolbox, clang)
    try:
        return folder_of(pinned_tool("rocm-device-libs"))
    except UnavailableError as error:
        problem = f"ROCm's device libraries are not installed, and {error}"
    folder = _first_usable(_usual_prefixes(), problem, toolbox, clang)
    say(f"AMD's pinned libraries could not be fetched, so those in {folder} are used")
    return folder


def _first_usable(
    prefixes: Iterable[Path], if_missing: str, toolbox: Toolbox, clang: Clang
) -> Path:
    """Return the first folder of libraries below `prefixes` that clang can link."""
    unusable = []
    for prefix in prefixes:
        for pattern in _FOLDERS_BELOW_A_PREFIX:
            for file in sorted(prefix.glob(f"{pattern}/opencl.bc")):
                folder = file.parent.resolve()
                if not (problem := _why_unusable(folder, toolbox, clang)):
                    return folder
                unusable.append(
                    f"our clang cannot use the libraries in {folder}: {problem}"
                )
    if not unusable:
        raise MissingToolError(if_missing)
    raise MissingToolError(f"{unusable[0]}. ROCm 6.4 and 7.0 are known to work")


def _why_unusable(libraries: Path, toolbox: Toolbox, clang: Clang) -> str | None:
    """Link a small program with the libraries, and return the error if that fails.

    Old libraries lack version 5 of the code object format. New ones lack files that our
    clang needs, or come from a newer LLVM.
    """
    arguments = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx906", "-mcode-object-version=5"]
    arguments += ["-cl-no-stdinc", "-Xclang", "-fdeclare-opencl-builtins"]
    arguments += [f"--rocm-device-lib-path={libraries}", "-c", "-emit-llvm", "trial.cl"]
    with toolbox.job(), toolbox.scratch() as folder:
        (folder / "trial.cl").write_bytes(_TRIAL_PROGRAM)
        try:
            clang.run([*arguments, "-o", "trial.bc"], folder)
        except NoArtifact as error:
            return str(error).splitlines()[0]
    return None


def _usual_prefixes() -> Iterator[Path]:
    """Yield the places where the device libraries may be installed, best first."""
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
