"""Takes one PTX, from clang or from a capture, to a cubin for each architecture."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache, partial

from ...config.targets import Target
from ...project.captures import Capture
from ...project.programs import SourceProgram
from ...runtime.digests import encode
from ...runtime.source import MIB
from ...runtime.store import Requirements
from ..base import Compiled, Compiler
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.tool import UNOPTIMISED, Clang, linking, short_log
from ..errors import CompileError, MissingToolError
from ..toolbox import Toolbox, whole_elf
from . import flags, ir, ptx
from .assemblers import ASSEMBLERS, CUDA_12, Assembler
from .dialect import DIALECT, TARGET, requirements_of_capture
from .registers import Assembly, assemble_within_limits, with_limits_as_in

DEFAULT_ARCHITECTURES = (60, 61, 70, 75, 80, 86, 89, 90, 100, 120)
# The versions that shipped PTX may claim, each with the CUDA that takes it. clang writes
# the first, and the driver sometimes a hint that needs the second.
_PTX_VERSIONS = {"6.3": (10, 0), "8.3": (12, 3)}
# Past this size, ptxas needs many minutes and gigabytes.
_LARGEST_INLINED_PTX = 4 * MIB


class Nvidia(Compiler):
    takes_late_defines = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self._find = cache(Assembler.find)
        ptxas, version = self._find(CUDA_12)
        self.libdevice = ptxas.parents[1] / "nvvm" / "libdevice" / "libdevice.10.bc"
        self.version = f"{self.clang.version}, ptxas {version}"

    def expand(self, request: Target) -> list[Target]:
        names = (*(f"sm_{number}" for number in DEFAULT_ARCHITECTURES), "ptx")
        return [request] if request.architecture else list(map(request.at, names))

    def check(self, target: Target) -> None:
        if target.architecture == "ptx":
            return
        if target.architecture not in ASSEMBLERS:
            known = map(target.at, [*ASSEMBLERS, "ptx"])
            raise MissingToolError(f"ptxas does not know it; use {', '.join(known)}")
        self._find(ASSEMBLERS[target.architecture])

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        capture = self.toolbox.captures.get(program.key)
        _, ptxas_version = self._find(ASSEMBLERS.get(target.architecture, CUDA_12))
        return [self.version, ptxas_version, capture and capture.digest]

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        options, note = program.options.flags, ""
        flags.check_order(options)
        if capture := self.toolbox.captures.get(program.key):
            if capture.refusal is not None:
                raise CompileError(f"NVIDIA's driver refused it:\n{capture.refusal}")
            with self.toolbox.scratch() as folder:
                front_end_for = partial(FrontEnd, self.clang, program, folder=folder)
                requires = requirements_of_capture(program, capture, front_end_for)
            try:
                return self._assemble(capture.ptx, requires, target, options, capture)
            except CompileError as refusal:
                note = f"ptxas refuses the capture: {str(refusal).splitlines()[0]}"
        modelled_flags(program, DIALECT)
        stage = ["ptx", program.key, self.version]
        code, fields = json.loads(self.toolbox.cached(stage, lambda: self._ptx(program))[0])
        compiled = self._assemble(code, Requirements(*fields), target, options)
        return compiled._replace(note=note)

    def _ptx(self, program: SourceProgram) -> bytes:
        """Make the PTX that all architectures share, and its requirements, as JSON."""
        options = program.options.flags
        for_library = [*DIALECT.arguments, "-O3", *UNOPTIMISED, *flags.for_front_end([])]
        libraries = linking(self.clang.library("nvidia", for_library), self.libdevice)
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, DIALECT, folder)
            requires = front_end.requirements()
            stages = front_end.stages(
                ["-O3", "-fno-discard-value-names", *flags.for_front_end(options)]
            )
            module = stages.text
            kernels = ir.read_kernels(module)
            back_end = [*TARGET, "-march=sm_53", "-O3", "-S", "-fno-verbose-asm"]
            may_fuse_all = ir.may_fuse_all(module) and flags.NO_OPTIMISING not in options
            back_end += flags.for_back_end(options, may_fuse_all=may_fuse_all)
            is_relaxed = flags.is_relaxed(options)
            stages.edit("3-declared.ll", partial(ir.prepare, kernels, is_relaxed))
            declared = stages.last
            stages.run("4-optimised.ptx", [*back_end, *libraries])
            if stages.last.stat().st_size > _LARGEST_INLINED_PTX:
                stages.last = declared
                stages.edit("3-less-inlined.ll", ir.with_inlining_left_to_llvm)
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
        """Run the last stages, at which a capture enters: the header, and ptxas."""
        # The driver's PTX gets the driver's registers by itself, as does a stated limit.
        may_limit = not (capture or any("maxrregcount" in flag for flag in options))
        if target.architecture == "ptx":
            architecture = ptx.oldest_architecture(code)
            version = "8.3" if '"used_bytes_mask' in code else "6.3"
            min_cuda = _PTX_VERSIONS[version]
            if may_limit:
                log = self._native(code, "sm_90", options, may_limit).log
                code = with_limits_as_in(log, code)
            code = ptx.with_header(code, version, architecture)
            # This only reads the code, and refuses what is newer than its header claims.
            self._ptxas(CUDA_12, ["-arch=compute_90"], code)
            for_driver = flags.for_the_driver(options)
            kind, data = "ptx", code.encode() + b"\0"
        else:
            architecture, for_driver = target.architecture, []
            min_cuda = ASSEMBLERS[architecture].min_cuda
            kind, data = (
                "native",
                self._native(code, architecture, options, may_limit).cubin,
            )
        requires = requires._replace(architecture=architecture, min_cuda=min_cuda)
        kernels = ptx.kernel_names(code)
        return Compiled(target, kind, data, kernels, requires, for_driver, bool(capture))

    def _native(
        self, code: str, gpu: str, options: Sequence[str], may_limit: bool
    ) -> Assembly:
        assembler = ASSEMBLERS[gpu]
        code = ptx.with_header(code, assembler.ptx_version, gpu)
        arguments = flags.for_ptxas(options)
        run = partial(self._ptxas, assembler, [f"-arch={gpu}", *arguments])

        def assemble() -> bytes:
            cubin, log = assemble_within_limits(code, run) if may_limit else run(code)
            return f"{log}\0".encode() + whole_elf(cubin)

        # Two targets need this one.
        key = [code, arguments, may_limit, self.version]
        both = self.toolbox.cached(key, assemble)[0] if gpu == "sm_90" else assemble()
        log, _, cubin = both.partition(b"\0")
        return Assembly(cubin, log.decode())

    def _ptxas(self, assembler: Assembler, arguments: Sequence[str], code: str) -> Assembly:
        def refusal(log: str) -> CompileError:
            log = re.sub(r"6-header\.ptx, line \d+; ", "", log)
            return CompileError(short_log(re.sub(r"(?m)^(ptxas info| ).*\n?", "", log)))

        with self.toolbox.scratch() as folder:
            (folder / "6-header.ptx").write_bytes(code.encode())
            (cubin := folder / "7-program.cubin").touch()
            command = [*arguments, "-v", "6-header.ptx", "-o", cubin.name]
            ptxas, _ = self._find(assembler)
            log = self.toolbox.check([ptxas, *command], folder, refusal)
            return Assembly(cubin.read_bytes(), log)
