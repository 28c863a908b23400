"""Compiles source to SPIR-V, and works out what that requires of a device."""

from __future__ import annotations

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.options import Options
from ..base import Compiled, Compiler
from ..clang.dialects import standard_in
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.llvm_ir import with_only_kernels_visible
from ..clang.tool import UNOPTIMISED, Clang, Stages, linking
from ..toolbox import Toolbox
from . import unrolling
from .checks import check_layout, read_interface, rusticl_crash
from .corrections import correct, prepare
from .dialect import DIALECT
from .module import WRAP_EXTENSION

# Optimised IR is often not valid SPIR-V, and -O0 would forbid the driver to inline.
_TARGET = (*DIALECT.arguments, "-O2", *UNOPTIMISED)
# These are used up by the front end. The driver gets the others again.
_FRONT_END_ONLY = ("-cl-single", "-cl-strict")


class Spirv(Compiler):
    takes_late_defines = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.version = self.clang.version

    def expand(self, request: Target) -> list[Target]:
        return [request]

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        flags = modelled_flags(program, DIALECT)
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, DIALECT, folder)
            requires = front_end.requirements()
            if front_end.hidden_overloads:
                # Rusticl lets a program's overload hide the standard ones.
                requires = requires._replace(drivers=["intel "])
            library = linking(self.clang.library("spirv", _TARGET))
            stages = front_end.stages([*_TARGET, *flags, *library], is_final=False)
            _keep_what_kernels_reach(stages)
            stages.edit("6-prepared.ll", prepare)
            stages.edit("7-marked.ll", unrolling.mark_loops)
            ir = stages.text
            back_end = [*_TARGET, "-mllvm", f"--spirv-ext=+{WRAP_EXTENSION}", "-c"]
            if unrolling.has_unroll_count(ir):
                back_end += ["-target", "spirv64v1.4", "-Wno-override-module"]
            stages.run("8-program.spv", back_end)
            module = correct(stages.last.read_bytes())
        check_layout(module)
        kernels, needed = read_interface(module)
        module = unrolling.state_hints(module)
        features = {**requires.features, **dict.fromkeys(needed, True)}
        features.setdefault("__EMBEDDED_PROFILE__", False)  # it may lack Int64
        features["__ENDIAN_LITTLE__"] = True
        reason = rusticl_crash(ir, module)
        not_for = {"rusticl": reason} if reason else {}
        requires = requires._replace(features=features, not_for=not_for)
        return Compiled(target, "spirv", module, kernels, requires, _for_the_driver(flags))


def _keep_what_kernels_reach(stages: Stages) -> None:
    """Link the module into an empty one, which takes of its internal parts only the used."""
    stages.edit("3-internal.ll", with_only_kernels_visible)
    stages.run("4-internal.bc", [*_TARGET, "-c", "-emit-llvm"])
    link = ["-Xclang", "-mlink-bitcode-file", "-Xclang", stages.last.name]
    stages.edit("4-empty.ll", lambda _module: "")
    stages.run("5-reached.ll", [*_TARGET, *link, "-w", "-S", "-emit-llvm"])


def _for_the_driver(flags: list[str]) -> list[str]:
    """Return the options that the driver gets with a module.

    Only from OpenCL C 2.0 may a range's last work-group be smaller than the others.

    A module does not tell a driver that. Intel's GPUs go by -cl-std, and its CPUs by a flag.
    """
    kept = Options.of(flags=[f"-cl-std={DIALECT.default_standard}", *flags])
    if str(standard_in(kept)).startswith("CL1"):
        kept = kept.overridden_by(Options(flags=("-cl-uniform-work-group-size",)))
    return [flag for flag in kept.flags if not flag.startswith(_FRONT_END_ONLY)]
