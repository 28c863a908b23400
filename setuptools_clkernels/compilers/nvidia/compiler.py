"""Source -> LLVM IR -> one PTX -> a cubin for each architecture."""

from __future__ import annotations

import importlib.metadata
import re
from collections.abc import Sequence
from functools import partial

from ...project.programs import SourceProgram
from ..base import Compiled, Compiler, MissingToolError, ReplacedError, UnsupportedError
from ..clang.device_macros import Profile, requirements
from ..clang.tool import (
    COMMON_FEATURES,
    Clang,
    executable,
    linking,
    modelled_flags,
    package_file,
    short_log,
)
from ..toolbox import Toolbox
from . import ir, ptx, tuning
from .arithmetic import Arithmetic
from .registers import assemble_within_limits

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

_TARGET = (
    *("-target", "nvptx64-nvidia-nvcl", "-march=sm_50", "--cuda-feature=+ptx63"),
    *("-nogpulib", "-O3"),
)
_TO_PLAIN_IR = (
    *("-emit-llvm", "-Xclang", "-disable-llvm-passes", "-cl-std=CL3.0"),
    # The driver's older compiler forgives type punning and unset variables.
    *("-fno-strict-aliasing", "-Xclang", "-no-enable-noundef-analysis"),
    "-ffp-contract=fast-honor-pragmas",
    # Without this, a loop with a stride known only at run time is not unrolled.
    "-ffinite-loops",
    # Macros that the driver does not define.
    *("-fgnuc-version=0", "-U__ELF__", "-U__CUDA_ARCH__"),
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

    def compile(self, program: SourceProgram, target: str) -> Compiled:
        flags = modelled_flags(program)
        requires = requirements(program, PROFILE)
        stage = ["ptx", program.key, self.version]
        code = self.toolbox.cached(stage, lambda: self._ptx(program, flags))[0].decode()
        kernels = ptx.kernel_names(code)
        architecture = target.partition(":")[2]
        if architecture == "ptx":
            code = tuning.quick_to_assemble(code)
            # Assembled too, since clang lets through what only ptxas would refuse.
            code, _ = assemble_within_limits(code, partial(self._assemble, "sm_75"))
            requires = requires._replace(architecture="sm_50", min_cuda=_PTX_MIN_CUDA)
            return Compiled(target, "ptx", code.encode() + b"\0", kernels, requires)
        if ptx.calls_printf(code):
            raise ReplacedError(
                "a cubin that calls printf crashes the driver", "nvidia:ptx"
            )
        code = ptx.retarget(code, architecture)
        _, cubin = assemble_within_limits(code, partial(self._assemble, architecture))
        min_cuda = _MIN_CUDA[int(architecture[3:])]
        requires = requires._replace(architecture=architecture, min_cuda=min_cuda)
        return Compiled(target, "native", cubin, kernels, requires)

    def _ptx(self, program: SourceProgram, flags: Sequence[str]) -> bytes:
        arithmetic = Arithmetic.of(flags, program.text)
        with self.toolbox.scratch() as folder:
            first = [*_TARGET, *_TO_PLAIN_IR, *arithmetic.front_end_arguments()]
            self.clang.front_end(program, PROFILE, [*first, "-S", "-o", "a.ll"], folder)
            module = (folder / "a.ll").read_text("utf-8")
            kernels = ir.read_kernels(module)
            prepared = ir.prepare(module, kernels, relaxed_math=arithmetic.is_relaxed)
            (folder / "b.ll").write_bytes(prepared.encode())
            library = self.clang.library("nvidia", PROFILE, [*_TARGET, *_TO_PLAIN_IR])
            second = [*_TARGET, *arithmetic.back_end_arguments(), "-S", "b.ll"]
            second += [*linking(library, self.libdevice), "-o", "c.ptx"]

            def generate(options: Sequence[str]) -> str:
                words = (word for option in options for word in ("-mllvm", option))
                self.clang.run([*second, *words], folder)
                return ptx.without_comments((folder / "c.ptx").read_text("utf-8"))

            return ptx.finish(tuning.optimise(generate), kernels).encode()

    def _assemble(self, architecture: str, code: str) -> tuple[bytes, str]:
        with self.toolbox.scratch() as folder:
            (folder / "program.ptx").write_bytes(code.encode())
            command = [f"-arch={architecture}", "-v", "program.ptx", "-o", "cubin"]
            status, log = self.toolbox.run([self.ptxas, *command], folder)
            if status:
                log = re.sub(r"program\.ptx, line \d+; ", "", log)
                log = re.sub(r"(?m)^(ptxas info| ).*\n?", "", log)
                raise UnsupportedError(short_log(log))
            return (folder / "cubin").read_bytes(), log
