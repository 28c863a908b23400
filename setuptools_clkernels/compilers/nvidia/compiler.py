"""Source -> LLVM IR -> one PTX -> a cubin for each architecture."""

from __future__ import annotations

import importlib.metadata
import json
import re
from collections.abc import Sequence
from functools import partial

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.store.entries import Requirements, encode
from ..base import Compiled, Compiler, MissingToolError, ReplacedError, UnsupportedError
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.tool import UNOPTIMISED, Clang, executable, linking, package_file, short_log
from ..elf import whole_elf
from ..toolbox import Toolbox
from . import flags, ir, ptx
from .dialect import DIALECT, TARGET
from .registers import assemble_within_limits

DEFAULT_ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)
# Each architecture that ptxas knows, with the oldest CUDA whose driver loads its cubin.
_MIN_CUDA = {
    **dict.fromkeys((50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90), (12, 0)),
    **dict.fromkeys((100, 101, 120), (12, 8)),
    **dict.fromkeys((103, 121), (12, 9)),
}
_PTX_MIN_CUDA = (10, 0)  # PTX 6.3


class Nvidia(Compiler):
    takes_late_defines = True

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

    def expand(self, request: Target) -> list[Target]:
        numbers = sorted(_MIN_CUDA) if request.architecture else DEFAULT_ARCHITECTURES
        known = [request.at(name) for name in (*(f"sm_{n}" for n in numbers), "ptx")]
        if not request.architecture:
            return known
        if request not in known:
            raise MissingToolError(f"ptxas does not know it; use {', '.join(known)}")
        return [request]

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        options = modelled_flags(program, DIALECT)
        stage = ["ptx", program.key, self.version]
        code, fields = json.loads(self.toolbox.cached(stage, lambda: self._ptx(program))[0])
        requires, kernels = Requirements(*fields), ptx.kernel_names(code)
        if target.architecture == "ptx":
            # Assembled too, since clang lets through what only ptxas would refuse.
            code, _ = self._assemble(ptx.quick_to_assemble(code), "ptx", options)
            oldest = re.findall(r"\.target (sm_\d+)", code)[0]
            requires = requires._replace(architecture=oldest, min_cuda=_PTX_MIN_CUDA)
            for_driver = [flag for flag in options if flags.for_ptxas([flag])]
            return Compiled(
                target, "ptx", code.encode() + b"\0", kernels, requires, for_driver
            )
        if ptx.calls_printf(code):
            raise ReplacedError(
                "a cubin that calls printf crashes the driver", "nvidia:ptx"
            )
        architecture = target.architecture
        _, cubin = self._assemble(ptx.retarget(code, architecture), architecture, options)
        min_cuda = _MIN_CUDA[int(architecture.removeprefix("sm_"))]
        requires = requires._replace(architecture=architecture, min_cuda=min_cuda)
        return Compiled(target, "native", cubin, kernels, requires)

    def _ptx(self, program: SourceProgram) -> bytes:
        """The PTX that all architectures share, and its requirements, as JSON."""
        options = program.options.flags
        own = [*DIALECT.arguments, "-O3", *UNOPTIMISED, *flags.for_front_end([])]
        libraries = linking(self.clang.library("nvidia", own), self.libdevice)
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, DIALECT, folder)
            requires = front_end.requirements()
            stages = front_end.stages(
                ["-O3", "-fno-discard-value-names", *flags.for_front_end(options)]
            )
            module = stages.text
            kernels = ir.read_kernels(module)
            # Earlier GPUs have no instructions for half, which the driver fuses.
            oldest = "sm_53" if ir.computes_with_half(module) else "sm_50"
            back_end = [*TARGET, f"-march={oldest}", "-O3", "-S", "-fno-verbose-asm"]
            back_end += flags.for_back_end(options, may_fuse_all=ir.may_fuse_all(module))
            is_relaxed = flags.is_relaxed(options)
            stages.edit("3-declared.ll", partial(ir.prepare, kernels, is_relaxed))
            stages.run("4-optimised.ptx", [*back_end, *libraries])
            stages.edit("5-conventions.ptx", partial(ptx.finish, kernels))
            return encode([stages.text, requires])

    def _assemble(
        self, code: str, architecture: str, options: Sequence[str]
    ) -> tuple[str, bytes]:
        """The PTX with its limits on registers, and the cubin."""
        ships_ptx = architecture == "ptx"
        arguments = [f"-arch={'sm_90' if ships_ptx else architecture}"]
        run = partial(self._ptxas, [*arguments, *flags.for_ptxas(options)])
        if any(flag.startswith("-cl-nv-maxrregcount") for flag in options):
            return code, run(code)[0]
        return assemble_within_limits(code, run, ships_ptx=ships_ptx)

    def _ptxas(self, arguments: Sequence[str], code: str) -> tuple[bytes, str]:
        def refusal(log: str) -> UnsupportedError:
            log = re.sub(r"6-header\.ptx, line \d+; ", "", log)
            return UnsupportedError(short_log(re.sub(r"(?m)^(ptxas info| ).*\n?", "", log)))

        with self.toolbox.scratch() as folder:
            (folder / "6-header.ptx").write_bytes(code.encode())
            command = [*arguments, "-v", "6-header.ptx", "-o", "7-program.cubin"]
            log = self.toolbox.check([self.ptxas, *command], folder, refusal)
            return whole_elf((folder / "7-program.cubin").read_bytes()), log
