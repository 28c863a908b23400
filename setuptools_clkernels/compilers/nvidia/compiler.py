"""Source -> LLVM IR -> one PTX -> a cubin for each architecture."""

from __future__ import annotations

import importlib.metadata
import re
from collections.abc import Sequence
from pathlib import Path

from ...programs import Program
from ..base import Compiled, Compiler, MissingToolError, UnsupportedError
from ..clang import (
    COMMON_FEATURES,
    Clang,
    executable,
    language,
    modelled_flags,
    package_file,
    short_log,
)
from ..device_macros import Profile, requirements
from ..toolbox import Toolbox
from . import ir, ptx
from .arithmetic import Arithmetic

DEFAULT_ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)
# Each architecture that ptxas knows, with the oldest CUDA whose driver loads its cubin.
_MIN_CUDA = {
    **dict.fromkeys((50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90), (12, 0)),
    **dict.fromkeys((100, 101, 120), (12, 8)),
    **dict.fromkeys((103, 121), (12, 9)),
}
_PTX_MIN_CUDA = (10, 0)  # PTX 6.3

_EXTENSIONS = ("cl_khr_icd", "cl_khr_mipmap_image", "cl_nv_pragma_unroll")
PROFILE = Profile(300, (*COMMON_FEATURES, *_EXTENSIONS), knows_vendor=True)
LIBRARY = Path(__file__).with_name("library")

_TARGET = (
    *("-target", "nvptx64-nvidia-nvcl", "-march=sm_50", "--cuda-feature=+ptx63"),
    *("-nogpulib", "-O3"),
)
_TO_PLAIN_IR = (
    *("-emit-llvm", "-Xclang", "-disable-llvm-passes", "-cl-std=CL3.0"),
    # The driver's older compiler forgives type punning and unset variables.
    *("-fno-strict-aliasing", "-Xclang", "-no-enable-noundef-analysis"),
    *("-fno-finite-loops", "-ffp-contract=fast-honor-pragmas"),
    # Macros that the driver does not define.
    *("-fgnuc-version=0", "-U__ELF__"),
)


class Nvidia(Compiler):
    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        ptxas = package_file("nvidia", "cuda_nvcc", "bin", executable("ptxas"))
        libdevice = package_file("nvidia", "cuda_nvcc/nvvm/libdevice/libdevice.10.bc")
        if not (ptxas and libdevice):
            raise MissingToolError(
                "ptxas is missing; require `setuptools-clkernels[nvidia]`, or use a "
                "bundle where NVIDIA has no wheel, as on macOS"
            )
        self.ptxas, self.libdevice = ptxas, libdevice
        nvcc = importlib.metadata.version("nvidia-cuda-nvcc-cu12")
        self.version = f"{self.clang.version}, ptxas {nvcc}"

    def expand(self, request: str) -> list[str]:
        if request == "nvidia":
            return [*(f"nvidia:sm_{n}" for n in DEFAULT_ARCHITECTURES), "nvidia:ptx"]
        known = ["nvidia:ptx", *(f"nvidia:sm_{n}" for n in sorted(_MIN_CUDA))]
        if request not in known:
            raise MissingToolError(f"ptxas does not know it; use {', '.join(known)}")
        return [request]

    def compile(self, program: Program, target: str) -> Compiled | None:
        flags = modelled_flags(program)
        requires = requirements(program, PROFILE)
        stage = ["ptx", program.key, self.version]
        code = self.toolbox.cached(stage, lambda: self._ptx(program, flags))[0].decode()
        kernels = ptx.kernel_names(code)
        architecture = target.partition(":")[2]
        if architecture == "ptx":
            # clang lets through what only an assembler would refuse.
            self._assemble(code, "sm_75", "-O0")
            requires = requires._replace(architecture="sm_50", min_cuda=_PTX_MIN_CUDA)
            return Compiled(target, "ptx", code.encode() + b"\0", kernels, requires)
        if ptx.calls_printf(code):
            return None  # such a cubin crashes the driver; the PTX serves instead
        cubin = self._assemble(ptx.retarget(code, architecture), architecture)
        min_cuda = _MIN_CUDA[int(architecture[3:])]
        requires = requires._replace(architecture=architecture, min_cuda=min_cuda)
        return Compiled(target, "native", cubin, kernels, requires)

    def _ptx(self, program: Program, flags: Sequence[str]) -> bytes:
        arithmetic = Arithmetic.of(flags, program.text)
        with self.toolbox.scratch() as folder:
            first = [*_TARGET, *_TO_PLAIN_IR, *arithmetic.front_end_arguments()]
            self.clang.front_end(program, PROFILE, [*first, "-S", "-o", "a.ll"], folder)
            module = (folder / "a.ll").read_text("utf-8")
            kernels = ir.read_kernels(module)
            prepared = ir.prepare(module, kernels, relaxed_math=arithmetic.is_relaxed)
            (folder / "b.ll").write_bytes(prepared.encode())
            second = [*_TARGET, *arithmetic.back_end_arguments(), "-fno-verbose-asm"]
            for bitcode in (self._library(), self.libdevice):
                second += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(bitcode)]
            self.clang.run([*second, "-S", "b.ll", "-o", "c.ptx"], folder)
            return ptx.finish((folder / "c.ptx").read_text("utf-8"), kernels).encode()

    def _library(self) -> Path:
        def compile_library() -> bytes:
            arguments = [*language(PROFILE.features), *_TARGET, *_TO_PLAIN_IR, "-w"]
            # Only barriers are convergent, and the program's options decide on flushing.
            arguments += ["-Xclang", "-fno-convergent-functions"]
            arguments += ["-fdenormal-fp-math=dynamic", "-c", str(LIBRARY / "library.cl")]
            with self.toolbox.scratch() as folder:
                self.clang.run([*arguments, "-o", "library.bc"], folder)
                return (folder / "library.bc").read_bytes()

        return self.toolbox.shared_file(["library", self.version], ".bc", compile_library)

    def _assemble(self, code: str, architecture: str, *arguments: str) -> bytes:
        with self.toolbox.scratch() as folder:
            (folder / "program.ptx").write_bytes(code.encode())
            command = [f"-arch={architecture}", *arguments, "program.ptx", "-o", "cubin"]
            status, log = self.toolbox.run([self.ptxas, *command], folder)
            if status:
                log = re.sub(r"program\.ptx, line \d+; ", "", log)
                raise UnsupportedError(short_log(log))
            return (folder / "cubin").read_bytes()
