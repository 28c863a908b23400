"""Compiles a program to PTX once, and assembles that PTX for each GPU architecture.

The PTX comes from a capture if the program has one, and from clang otherwise.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from ...config.targets import Target
from ...project.captures import Capture
from ...project.programs import SourceProgram
from ...runtime.digests import encode
from ...runtime.source import MIB
from ...runtime.store import Requirements
from ..base import Compiled, Compiler
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.tool import UNOPTIMISED, Clang, Stages, linking, short_log
from ..errors import CompileError, MissingToolError
from ..toolbox import Toolbox, whole_elf
from . import flags, ir, ptx
from .assemblers import ASSEMBLERS, CUDA_12, Assembler
from .dialect import DIALECT, TARGET, requirements_of_capture
from .registers import Assembly, assemble_within_limits, with_limits_as_in

DEFAULT_ARCHITECTURES = (60, 61, 70, 75, 80, 86, 89, 90, 100, 120)

# The PTX versions that shipped PTX may declare, and the CUDA version that each one needs.
_MIN_CUDA_BY_PTX_VERSION = {"6.3": (10, 0), "8.3": (12, 3)}
# Shipped PTX gets the register limits that its cubin for this architecture has.
_REFERENCE_ARCHITECTURE = "sm_90"
# For larger PTX, ptxas needs many minutes and gigabytes of memory.
_LARGEST_INLINED_PTX = 4 * MIB

_PTXAS_INPUT = "6-header.ptx"
_PTXAS_OUTPUT = "7-program.cubin"
_PLACE_IN_PTXAS_INPUT = re.compile(rf"{re.escape(_PTXAS_INPUT)}, line \d+; ")
_PTXAS_INFO_LINE = re.compile(r"^(ptxas info| ).*\n?", re.MULTILINE)


class _SharedPtx(NamedTuple):
    """The PTX of one program, from which the code for every architecture is made."""

    code: str
    requires: Requirements
    from_driver: bool  # true for a capture, and false for clang's PTX


class Nvidia(Compiler):
    """Makes cubins for `nvidia:sm_NN`, and portable PTX for `nvidia:ptx`."""

    takes_late_defines = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self._find_ptxas = cache(Assembler.find)
        ptxas = self._find_ptxas(CUDA_12)
        self.libdevice = ptxas.path.parents[1] / "nvvm" / "libdevice" / "libdevice.10.bc"
        self.version = f"{self.clang.version}, ptxas {ptxas.version}"

    def expand(self, request: Target) -> list[Target]:
        """Return the default targets for plain `nvidia`, or else the requested target."""
        if request.architecture:
            return [request]
        native = [request.at(f"sm_{number}") for number in DEFAULT_ARCHITECTURES]
        return [*native, request.at("ptx")]

    def check(self, target: Target) -> None:
        """Raise MissingToolError unless a suitable ptxas is installed for the target."""
        if target.architecture == "ptx":
            return
        if target.architecture not in ASSEMBLERS:
            known = [target.at(name) for name in [*ASSEMBLERS, "ptx"]]
            raise MissingToolError(f"ptxas does not know it; use {', '.join(known)}")
        self._find_ptxas(ASSEMBLERS[target.architecture])

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        """Return the tools' versions and the capture's digest, on which the code depends."""
        capture = self.toolbox.captures.get(program.key)
        capture_digest = capture.digest if capture else None
        assembler = ASSEMBLERS.get(target.architecture, CUDA_12)
        return [self.version, self._find_ptxas(assembler).version, capture_digest]

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        """Compile a program from its capture if that is possible, and else with clang."""
        options = program.options.flags
        flags.check_order(options)
        note = ""
        if capture := self.toolbox.captures.get(program.key):
            captured = self._ptx_from_capture(program, capture)
            try:
                return self._make_artifact(captured, target, options)
            except CompileError as refusal:
                note = f"ptxas refuses the capture: {str(refusal).splitlines()[0]}"
        compiled = self._make_artifact(self._ptx_from_clang(program), target, options)
        return compiled._replace(note=note)

    def _ptx_from_capture(self, program: SourceProgram, capture: Capture) -> _SharedPtx:
        """Return a capture's PTX. Raises CompileError if the driver refused the program."""
        if capture.refusal is not None:
            raise CompileError(f"NVIDIA's driver refused it:\n{capture.refusal}")
        with self.toolbox.scratch() as folder:
            front_end_for = partial(FrontEnd, self.clang, program, folder=folder)
            requires = requirements_of_capture(program, capture, front_end_for)
        return _SharedPtx(capture.ptx, requires, from_driver=True)

    def _ptx_from_clang(self, program: SourceProgram) -> _SharedPtx:
        """Return clang's PTX for a program, from the build cache if it is there."""
        modelled_flags(program, DIALECT)  # raises for an option that clang cannot imitate
        key = ["ptx", program.key, self.version]
        entry, _ = self.toolbox.cached(key, lambda: self._run_clang(program))
        code, fields = json.loads(entry)
        return _SharedPtx(code, Requirements(*fields), from_driver=False)

    def _run_clang(self, program: SourceProgram) -> bytes:
        """Compile a program to PTX. Return the PTX and its requirements, encoded as JSON."""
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
            back_end = _back_end_arguments(module, options)
            is_relaxed = flags.is_relaxed(options)
            stages.edit("3-declared.ll", partial(ir.prepare, kernels, is_relaxed))
            _optimise_to_ptx(stages, [*back_end, *libraries])
            stages.edit("5-conventions.ptx", partial(ptx.finish, kernels))
            return encode([stages.text, requires])

    def _make_artifact(
        self, shared: _SharedPtx, target: Target, options: Sequence[str]
    ) -> Compiled:
        """Turn a program's PTX into the artifact for one target."""
        # The driver's own PTX gets the same registers as a source build without our help,
        # and so does a program that sets its own limit.
        has_own_limit = any("maxrregcount" in flag for flag in options)
        may_limit = not shared.from_driver and not has_own_limit
        if target.architecture == "ptx":
            return self._ptx_artifact(shared, target, options, may_limit)
        return self._native_artifact(shared, target, options, may_limit)

    def _ptx_artifact(
        self, shared: _SharedPtx, target: Target, options: Sequence[str], may_limit: bool
    ) -> Compiled:
        """Make PTX that the user's driver assembles, for as many GPUs as possible."""
        code = shared.code
        architecture = ptx.oldest_architecture(code)
        version = ptx.oldest_version(code)
        if may_limit:
            reference = self._assemble(code, _REFERENCE_ARCHITECTURE, options, may_limit)
            code = with_limits_as_in(reference.log, code)
        code = ptx.with_header(code, version, architecture)
        # This run is only a check: ptxas refuses code that is newer than its header says.
        self._run_ptxas(CUDA_12, ["-arch=compute_90"], code)
        requires = shared.requires._replace(
            architecture=architecture, min_cuda=_MIN_CUDA_BY_PTX_VERSION[version]
        )
        return Compiled(
            target=target,
            format="ptx",
            code=code.encode() + b"\0",
            kernels=ptx.kernel_names(code),
            requires=requires,
            build_flags=flags.for_the_driver(options),
            from_driver=shared.from_driver,
        )

    def _native_artifact(
        self, shared: _SharedPtx, target: Target, options: Sequence[str], may_limit: bool
    ) -> Compiled:
        """Make the cubin for the target's architecture."""
        architecture = target.architecture
        requires = shared.requires._replace(
            architecture=architecture, min_cuda=ASSEMBLERS[architecture].min_cuda
        )
        return Compiled(
            target=target,
            format="native",
            code=self._assemble(shared.code, architecture, options, may_limit).cubin,
            kernels=ptx.kernel_names(shared.code),
            requires=requires,
            build_flags=[],
            from_driver=shared.from_driver,
        )

    def _assemble(
        self, code: str, architecture: str, options: Sequence[str], may_limit: bool
    ) -> Assembly:
        """Assemble PTX for one architecture, with register limits if `may_limit` is true."""
        assembler = ASSEMBLERS[architecture]
        code = ptx.with_header(code, assembler.ptx_version, architecture)
        arguments = flags.for_ptxas(options)
        run = partial(self._run_ptxas, assembler, [f"-arch={architecture}", *arguments])

        def make_log_and_cubin() -> bytes:
            cubin, log = assemble_within_limits(code, run) if may_limit else run(code)
            return log.encode() + b"\0" + whole_elf(cubin)

        if architecture == _REFERENCE_ARCHITECTURE:
            # The target nvidia:ptx needs this result too, so it is worth caching.
            key = [code, arguments, may_limit, self.version]
            log_and_cubin, _ = self.toolbox.cached(key, make_log_and_cubin)
        else:
            log_and_cubin = make_log_and_cubin()
        log, _, cubin = log_and_cubin.partition(b"\0")
        return Assembly(cubin, log.decode())

    def _run_ptxas(
        self, assembler: Assembler, arguments: Sequence[str], code: str
    ) -> Assembly:
        """Run ptxas once. Raises CompileError if it refuses the code."""
        with self.toolbox.scratch() as folder:
            (folder / _PTXAS_INPUT).write_bytes(code.encode())
            cubin = folder / _PTXAS_OUTPUT
            cubin.touch()  # a run that only checks the code may write no output
            ptxas = self._find_ptxas(assembler)
            command = [*arguments, "-v", _PTXAS_INPUT, "-o", _PTXAS_OUTPUT]
            log = self.toolbox.check([ptxas.path, *command], folder, _ptxas_error)
            return Assembly(cubin.read_bytes(), log)


def _back_end_arguments(module: str, options: Sequence[str]) -> list[str]:
    """Return the arguments with which clang turns the IR in `module` into PTX."""
    may_fuse_all = ir.may_fuse_all(module) and flags.NO_OPTIMISING not in options
    arguments = [*TARGET, "-march=sm_53", "-O3", "-S", "-fno-verbose-asm"]
    return arguments + flags.for_back_end(options, may_fuse_all=may_fuse_all)


def _optimise_to_ptx(stages: Stages, arguments: Sequence[str]) -> None:
    """Run clang's back end. If the PTX is too large, run it again with less inlining."""
    ir_file = stages.last
    stages.run("4-optimised.ptx", arguments)
    if stages.last.stat().st_size > _LARGEST_INLINED_PTX:
        stages.last = ir_file
        stages.edit("3-less-inlined.ll", ir.with_inlining_left_to_llvm)
        stages.run("4-optimised.ptx", arguments)


def _ptxas_error(log: str) -> CompileError:
    """Make an error from the log of ptxas, leaving out statistics and PTX line numbers."""
    log = _PLACE_IN_PTXAS_INPUT.sub("", log)
    log = _PTXAS_INFO_LINE.sub("", log)
    return CompileError(short_log(log))
