"""Finds the release of `ptxas` that assembles each architecture.

No release serves all. CUDA 13 has dropped the GPUs before Turing, and its cubins need a
newer driver. From 12.8 until 13.2.86, `ptxas` makes wrong code for Blackwell.
"""

from __future__ import annotations

import importlib.metadata
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from ..clang.tool import executable, package_file
from ..errors import MissingToolError

_REMEDY = (
    "require `setuptools-clkernels[nvidia]`, or use a bundle where NVIDIA has no wheel, "
    "as on macOS"
)


class Assembler(NamedTuple):
    """A release of ptxas, as NVIDIA publishes it on PyPI."""

    package: str
    versions: str  # of that package, in which we know of no bug
    folder: str  # inside the Python package `nvidia`
    architectures: tuple[int, ...]  # those that we use it for
    ptx_version: str  # the newest that it reads
    min_cuda: tuple[int, int]  # the oldest driver that loads its cubins

    def find(self) -> tuple[Path, str]:
        """Return the path and the version of ptxas. Raises MissingToolError."""
        ptxas = package_file("nvidia", self.folder, "bin", executable("ptxas"))
        if ptxas is None:
            raise MissingToolError(f"ptxas from {self.package} is missing; {_REMEDY}")
        version = importlib.metadata.version(self.package)
        if version not in SpecifierSet(self.versions):
            raise MissingToolError(
                f"ptxas {version} may make wrong code for it; "
                f'run `pip install "{self.package}{self.versions}"`'
            )
        return ptxas, version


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
    f"sm_{number}": assembler
    for assembler in (CUDA_12, CUDA_13)
    for number in assembler.architectures
}
