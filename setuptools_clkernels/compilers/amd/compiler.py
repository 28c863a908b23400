"""Code objects for AMD's ROCm and PAL drivers, made in the stages that they use."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.source.identity import digest
from ..base import Compiled, Compiler, MissingToolError
from ..clang.dialects import Dialect
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.llvm_ir import functions
from ..clang.macro_tables import table
from ..clang.tool import Clang
from ..toolbox import Toolbox

DEFAULT_PROCESSORS = (
    *("gfx906", "gfx908", "gfx90a", "gfx942"),
    *("gfx1030", "gfx1031", "gfx1032"),
    *("gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1200", "gfx1201"),
)

_BELOW_A_PREFIX = (
    ".",
    "amdgcn/bitcode",  # ROCm
    "lib/amdgcn/bitcode",  # conda
    "lib/*/amdgcn/bitcode",  # Debian 12
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",  # Debian 13
)
_REMEDY = (
    "install them (`conda install -c conda-forge rocm-device-libs`), and if need be "
    "name their folder in tool.clkernels.rocm-device-libs or CLKERNELS_ROCM_DEVICE_LIBS"
)


def dialect(processor: str) -> Dialect:
    return Dialect(
        name="amd",
        arguments=("-target", "amdgcn-amd-amdhsa", f"-mcpu={processor}"),
        tables=[table("amd/rocm")],
        releases=["amd 3649."],
        # The tested release preprocesses with no processor named. Others do name it.
        unsettled=r"__(gfx|GFX|amdgcn_|AMDGCN_|HAS_|GNUC)\w*|FP_FAST_FMA\w*",
    )


class Amd(Compiler):
    takes_late_defines = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.libraries = _find_libraries(toolbox)
        bitcode = b"".join(f.read_bytes() for f in sorted(self.libraries.glob("*.bc")))
        self.version = f"{self.clang.version}, device libraries {digest(bitcode)[:12]}"

    def expand(self, request: Target) -> list[Target]:
        if not request.architecture:
            return [request.at(name) for name in DEFAULT_PROCESSORS if self._knows(name)]
        if not self._knows(request.architecture):
            raise MissingToolError(
                f"the device libraries in {self.libraries} do not know {request}; "
                "check the name, or install newer ones"
            )
        return [request]

    def _knows(self, processor: str) -> bool:
        return (self.libraries / f"oclc_isa_version_{processor[3:]}.bc").exists()

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        processor = target.architecture
        own = dialect(processor)
        flags = [flag for flag in modelled_flags(program, own) if flag.startswith("-cl-")]
        # Version 5 is what the drivers make themselves; clang's default needs ROCm 6.2.
        common = [*own.arguments, "-O3", "-mcode-object-version=5"]
        # In one run, printf fails to link or library calls are not inlined.
        first = [*common, *flags, "-cl-kernel-arg-info"]
        first += [f"--rocm-device-lib-path={self.libraries}"]
        first += [
            "-Xclang",
            "-mlink-builtin-bitcode-postopt",
            "-mllvm",
            "-amdgpu-prelink",
        ]
        second = [*common, "-nogpulib", "-mllvm", "-amdgpu-internalize-symbols"]
        with self.toolbox.scratch() as folder:
            first += ["-S", "-emit-llvm", "-o", "program.ll"]
            front_end = FrontEnd(self.clang, program, own, folder)
            requires = front_end.requirements()
            front_end.compile(first)
            module = (folder / "program.ll").read_text("utf-8")
            kernels = [
                function.name for function in functions(module) if function.is_kernel
            ]
            self.clang.run([*second, "-c", "program.ll", "-o", "program.o"], folder)
            link = ["-shared", "--no-undefined", "program.o", "-o", "program.co"]
            self.clang.run(link, folder, "ld.lld")
            code = (folder / "program.co").read_bytes()
        requires = requires._replace(architecture=processor)
        return Compiled(target, "native", code, kernels, requires)


def _find_libraries(toolbox: Toolbox) -> Path:
    project = toolbox.project
    named = (
        os.environ.get("CLKERNELS_ROCM_DEVICE_LIBS") or project.settings.rocm_device_libs
    )
    for prefix in [project.root / named] if named else _usual_prefixes():
        for pattern in _BELOW_A_PREFIX:
            # This file marks a set that is new enough for code object version 5.
            for marker in sorted(prefix.glob(f"{pattern}/oclc_abi_version_500.bc")):
                if marker.with_name("opencl.bc").exists():
                    return marker.parent.resolve()
    place = f"in {named}" if named else "in the usual places"
    raise MissingToolError(f"ROCm's device libraries are not {place}; {_REMEDY}")


def _usual_prefixes() -> Iterator[Path]:
    for variable in ("ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"):
        if value := os.environ.get(variable):
            yield Path(value)
    yield from (Path(sys.prefix), Path(sys.base_prefix), Path("/opt/rocm"))
    newest_first = sorted(
        Path("/opt").glob("rocm-*"),
        key=lambda path: [-int(number) for number in re.findall(r"\d+", path.name)],
    )
    yield from (*newest_first, Path("/usr"))
