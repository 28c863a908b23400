"""One PTX, from clang or from a capture, and of that a cubin for each architecture."""

from __future__ import annotations

import importlib.metadata
import json
import re
from collections.abc import Sequence
from functools import partial

from ...config.targets import Target
from ...project.captures import Capture
from ...project.programs import SourceProgram
from ...runtime.store.entries import Requirements, encode
from .. import captured
from ..base import Compiled, CompileError, Compiler, MissingToolError, ReplacedError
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

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        capture = self.toolbox.captures.get(program.key)
        return [self.version, capture and capture.digest]

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        options, note = modelled_flags(program, DIALECT), ""
        if capture := self.toolbox.captures.get(program.key):
            if capture.refusal is not None:
                raise CompileError(f"NVIDIA's driver refused it:\n{capture.refusal}")
            with self.toolbox.scratch() as folder:
                front_end_for = partial(FrontEnd, self.clang, program, folder=folder)
                requires = captured.requirements(program, capture, DIALECT, front_end_for)
            try:
                return self._assemble(capture.ptx, requires, target, options, capture)
            except CompileError as refusal:
                note = f"ptxas refuses the capture: {str(refusal).splitlines()[0]}"
        stage = ["ptx", program.key, self.version]
        code, fields = json.loads(self.toolbox.cached(stage, lambda: self._ptx(program))[0])
        return self._assemble(code, Requirements(*fields), target, options)._replace(
            note=note
        )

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
            back_end = [*TARGET, "-march=sm_53", "-O3", "-S", "-fno-verbose-asm"]
            back_end += flags.for_back_end(options, may_fuse_all=ir.may_fuse_all(module))
            is_relaxed = flags.is_relaxed(options)
            stages.edit("3-declared.ll", partial(ir.prepare, kernels, is_relaxed))
            stages.run("4-optimised.ptx", [*back_end, *libraries])
            stages.edit("5-conventions.ptx", partial(ptx.finish, kernels))
            return encode([stages.text, requires])

    def _assemble(
        self,
        code: str,
        requires: Requirements,
        target: Target,
        options: Sequence[str],
        capture: Capture | None = None,
    ) -> Compiled:
        """The last stages, at which a capture enters: the header, and ptxas."""
        if ships_ptx := target.architecture == "ptx":
            # Assembled too, which shows that the code needs no more than its header claims.
            architecture, gpu = ptx.oldest_architecture(code), "sm_90"
            code, min_cuda = ptx.with_header(code, "6.3", architecture), _PTX_MIN_CUDA
        elif ptx.calls_printf(code):
            raise ReplacedError(
                "a cubin that calls printf crashes the driver", "nvidia:ptx"
            )
        else:
            architecture = gpu = target.architecture
            code, min_cuda = ptx.with_header(code, "8.8", gpu), _MIN_CUDA[int(gpu[3:])]
        run = partial(self._ptxas, [f"-arch={gpu}", *flags.for_ptxas(options)])
        if capture or any(flag.startswith("-cl-nv-maxrregcount") for flag in options):
            cubin = run(code)[0]
        else:
            code, cubin = assemble_within_limits(code, run, ships_ptx=ships_ptx)
        return Compiled(
            target,
            *(("ptx", code.encode() + b"\0") if ships_ptx else ("native", cubin)),
            ptx.kernel_names(code),
            requires._replace(architecture=architecture, min_cuda=min_cuda),
            [flag for flag in options if ships_ptx and flags.for_ptxas([flag])],
            from_driver=bool(capture),
        )

    def _ptxas(self, arguments: Sequence[str], code: str) -> tuple[bytes, str]:
        def refusal(log: str) -> CompileError:
            log = re.sub(r"6-header\.ptx, line \d+; ", "", log)
            return CompileError(short_log(re.sub(r"(?m)^(ptxas info| ).*\n?", "", log)))

        with self.toolbox.scratch() as folder:
            (folder / "6-header.ptx").write_bytes(code.encode())
            command = [*arguments, "-v", "6-header.ptx", "-o", "7-program.cubin"]
            log = self.toolbox.check([self.ptxas, *command], folder, refusal)
            return whole_elf((folder / "7-program.cubin").read_bytes()), log
