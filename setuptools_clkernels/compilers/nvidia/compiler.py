"""Source -> LLVM IR -> one PTX -> a cubin for each architecture."""

from __future__ import annotations

import importlib.metadata
import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.store.entries import Requirements, encode
from ..base import Compiled, Compiler, MissingToolError, ReplacedError, UnsupportedError
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.tool import Clang, executable, linking, package_file, short_log
from ..elf import whole_elf
from ..toolbox import Toolbox
from . import ir, ptx, tuning, volatiles
from .arithmetic import Arithmetic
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

_TO_PLAIN_IR = (
    *("-emit-llvm", "-O3", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names"),
    # The driver's older compiler forgives type punning and unset variables.
    *("-fno-strict-aliasing", "-Xclang", "-no-enable-noundef-analysis"),
    "-ffp-contract=fast-honor-pragmas",
    # Without this, a loop with a stride known only at run time is not unrolled.
    "-ffinite-loops",
)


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
        flags = modelled_flags(program, DIALECT)
        stage = ["ptx", program.key, self.version]
        code, fields = json.loads(self.toolbox.cached(stage, lambda: self._ptx(program))[0])
        requires, kernels = Requirements(*fields), ptx.kernel_names(code)
        own_flags = [flag for flag in flags if flag.startswith("-cl-nv-")]
        settings = dict(flag.partition("=")[::2] for flag in own_flags)
        level = settings.get("-cl-nv-opt-level", "3")
        most_registers = int(settings.get("-cl-nv-maxrregcount", 0))

        def assemble(code: str, architecture: str) -> tuple[str, bytes]:
            run = partial(self._assemble, [f"-arch={architecture}", f"-O{level}"])
            ships_ptx = target.architecture == "ptx"
            return assemble_within_limits(code, run, most_registers, ships_ptx=ships_ptx)

        if target.architecture == "ptx":
            # Assembled too, since clang lets through what only ptxas would refuse.
            code, _ = assemble(tuning.quick_to_assemble(code), "sm_90")
            oldest = re.findall(r"\.target (sm_\d+)", code)[0]
            requires = requires._replace(architecture=oldest, min_cuda=_PTX_MIN_CUDA)
            for_driver = [flag for flag in own_flags if "verbose" not in flag]
            return Compiled(
                target, "ptx", code.encode() + b"\0", kernels, requires, for_driver
            )
        if ptx.calls_printf(code):
            raise ReplacedError(
                "a cubin that calls printf crashes the driver", "nvidia:ptx"
            )
        _, cubin = assemble(ptx.retarget(code, target.architecture), target.architecture)
        min_cuda = _MIN_CUDA[int(target.architecture.removeprefix("sm_"))]
        requires = requires._replace(architecture=target.architecture, min_cuda=min_cuda)
        return Compiled(target, "native", cubin, kernels, requires)

    def _ptx(self, program: SourceProgram) -> bytes:
        """The PTX that all architectures share, and its requirements, as JSON."""
        text = program.text + program.options.signature
        library = self.clang.library("nvidia", [*DIALECT.arguments, *_TO_PLAIN_IR])
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, DIALECT, folder)
            requires = front_end.requirements()
            flags = [*program.options.flags, *front_end.flags_for_late_defines(library)]
            arithmetic = Arithmetic.of(flags, text)
            first = [*_TO_PLAIN_IR, *arithmetic.front_end_arguments()]
            front_end.compile([*first, "-S", "-o", "program.ll"])
            module = (folder / "program.ll").read_text("utf-8")
            kernels = ir.read_kernels(module)
            prepared = ir.prepare(module, kernels, relaxed_math=arithmetic.is_relaxed)
            if program.late_types:
                prepared = tuning.divide_in_steps(prepared)
            # Earlier GPUs have no instructions for half, which the driver fuses.
            oldest = "sm_53" if ir.computes_with_half(module) else "sm_50"
            second = [*TARGET, f"-march={oldest}", "-O3", *arithmetic.back_end_arguments()]
            libraries = linking(library, self.libdevice)

            def generate(options: Sequence[str]) -> str:
                words = (word for option in options for word in ("-mllvm", option))
                arguments = [*second, *words, "-S"]
                optimise = partial(self._optimised, folder, [*arguments, *libraries])
                optimised = volatiles.optimise_with_free_privates(prepared, optimise)
                widened = tuning.compare_bytes_as_words(optimised)
                return self._translated(
                    folder, arguments, tuning.move_blocks_in_pieces(widened)
                )

            return encode([ptx.finish(tuning.optimise(generate), kernels), requires])

    def _optimised(self, folder: Path, arguments: Sequence[str], module: str) -> str:
        (folder / "prepared.ll").write_bytes(module.encode())
        # Without names for all, the libraries' values keep some that may clash.
        to_ir = ["-emit-llvm", "-fno-discard-value-names", "prepared.ll"]
        self.clang.run([*arguments, *to_ir, "-o", "optimised.ll"], folder)
        return (folder / "optimised.ll").read_text("utf-8")

    def _translated(self, folder: Path, arguments: Sequence[str], module: str) -> str:
        """The PTX of optimised IR."""
        (folder / "optimised.ll").write_bytes(module.encode())
        to_ptx = ["-Xclang", "-disable-llvm-passes", "optimised.ll", "-o", "clang.ptx"]
        self.clang.run([*arguments, *to_ptx], folder)
        return ptx.without_comments((folder / "clang.ptx").read_text("utf-8"))

    def _assemble(self, arguments: Sequence[str], code: str) -> tuple[bytes, str]:
        with self.toolbox.scratch() as folder:
            (folder / "program.ptx").write_bytes(code.encode())
            command = [*arguments, "-v", "program.ptx", "-o", "program.cubin"]
            status, log = self.toolbox.run([self.ptxas, *command], folder)
            if status:
                log = re.sub(r"program\.ptx, line \d+; ", "", log)
                log = re.sub(r"(?m)^(ptxas info| ).*\n?", "", log)
                raise UnsupportedError(short_log(log))
            return whole_elf((folder / "program.cubin").read_bytes()), log
