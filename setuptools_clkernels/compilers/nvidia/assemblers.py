"""Finds the release of `ptxas` to use for each GPU architecture.

No single release works for all architectures. CUDA 13 has dropped the GPUs before Turing,
and its cubins need a newer driver. The releases from 12.8 until the fix in 13.2.86 generate
wrong code for Blackwell.
"""

from __future__ import annotations

import importlib.metadata
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from ..clang.tool import executable, package_file
from ..errors import MissingToolError

_REMEDY = (
    "require `setuptools-clkernels[nvidia]`, or use a bundle on a platform for which "
    "NVIDIA has no wheel, such as macOS"
)


class InstalledPtxas(NamedTuple):
    """A copy of ptxas on this machine."""

    path: Path
    version: str


class Assembler(NamedTuple):
    """A release of ptxas, as NVIDIA publishes it on PyPI."""

    package: str
    versions: str  # the versions of the package in which we know of no bug
    folder: str  # where it is installed, inside the Python package `nvidia`
    architectures: tuple[int, ...]  # the architectures that we use this release for
    ptx_version: str  # the newest version of PTX that it reads
    min_cuda: tuple[int, int]  # the CUDA version of the oldest driver that loads its cubins

    def find(self) -> InstalledPtxas:
        """Find the installed copy of this release of ptxas.

        Raises MissingToolError if it is not installed, or if its version has a known bug.
        """
        path = package_file("nvidia", self.folder, "bin", executable("ptxas"))
        if path is None:
            raise MissingToolError(f"ptxas from {self.package} is missing; {_REMEDY}")
        version = importlib.metadata.version(self.package)
        if version not in SpecifierSet(self.versions):
            raise MissingToolError(
                f"ptxas {version} may make wrong code for it; "
                f'run `pip install "{self.package}{self.versions}"`'
            )
        return InstalledPtxas(path, version)


CUDA_12 = Assembler(
    package="nvidia-cuda-nvcc-cu12",
    versions=">=12.9",
    folder="cuda_nvcc",
    architectures=(50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90),
    ptx_version="8.8",
    min_cuda=(12, 0),
)
CUDA_13 = Assembler(
    package="nvidia-cuda-nvcc",
    versions=">=13.2.86",
    folder="cu13",
    architectures=(100, 103, 110, 120, 121),
    ptx_version="9.0",
    min_cuda=(13, 0),
)
ASSEMBLERS = {
    **{f"sm_{number}": CUDA_12 for number in CUDA_12.architectures},
    **{f"sm_{number}": CUDA_13 for number in CUDA_13.architectures},
}
