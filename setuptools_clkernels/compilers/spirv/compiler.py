"""Compiles a program to a SPIR-V module, and works out which devices can use the module."""

from __future__ import annotations

from collections.abc import Sequence

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.options import Options
from ...runtime.store import Requirements
from ..base import Compiled, Compiler
from ..clang.dialects import standard_in
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.llvm_ir import with_only_kernels_visible
from ..clang.tool import UNOPTIMISED, Clang, Stages, linking
from ..toolbox import Toolbox
from . import unrolling
from .corrections import correct, prepare
from .dialect import DIALECT
from .interface import read_interface, why_rusticl_crashes
from .layout import check_layout
from .module import WRAP_EXTENSION

# We ask for -O2 but run no optimiser. Optimised IR often gives invalid SPIR-V, and -O0 would
# forbid the driver to inline functions.
_COMMON_ARGUMENTS = (*DIALECT.arguments, "-O2", *UNOPTIMISED)
# Options with these prefixes affect only the front end, so the driver does not get them.
_FRONT_END_ONLY = ("-cl-single", "-cl-strict")


class Spirv(Compiler):
    """Makes a portable SPIR-V module for the target `spirv`."""

    takes_late_defines = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.version = self.clang.version

    def expand(self, request: Target) -> list[Target]:
        """Return the requested target alone, because SPIR-V has no architectures."""
        return [request]

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        """Compile a program to SPIR-V. Raises UnsupportedError if LLVM may mistranslate it."""
        flags = modelled_flags(program, DIALECT)
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, DIALECT, folder)
            requires = front_end.requirements()
            if front_end.hidden_overloads:
                # In Rusticl, a program's own overload hides the built-ins of that name.
                requires = requires._replace(drivers=["intel "])
            library = linking(self.clang.library("spirv", _COMMON_ARGUMENTS))
            stages = front_end.stages(
                [*_COMMON_ARGUMENTS, *flags, *library], is_final=False
            )
            _remove_unused_code(stages)
            stages.edit("6-prepared.ll", prepare)
            stages.edit("7-marked.ll", unrolling.mark_loops)
            ir = stages.text
            stages.run("8-program.spv", _back_end_arguments(ir))
            module = correct(stages.last.read_bytes())
        check_layout(module)
        kernels, features = read_interface(module)
        module = unrolling.replace_markers_with_hints(module)
        requires = _with_features(requires, features)
        crash = why_rusticl_crashes(ir, module)
        requires = requires._replace(not_for={"rusticl": crash} if crash else {})
        return Compiled(target, "spirv", module, kernels, requires, _driver_options(flags))


def _remove_unused_code(stages: Stages) -> None:
    """Remove the functions and variables that no kernel uses, without running an optimiser.

    All but the kernels is made internal, and the module is linked into an empty module. The
    linker copies an internal symbol only if something uses it.
    """
    stages.edit("3-internal.ll", with_only_kernels_visible)
    stages.run("4-internal.bc", [*_COMMON_ARGUMENTS, "-c", "-emit-llvm"])
    link = ["-Xclang", "-mlink-bitcode-file", "-Xclang", stages.last.name]
    stages.edit("4-empty.ll", lambda _module: "")
    stages.run("5-reached.ll", [*_COMMON_ARGUMENTS, *link, "-w", "-S", "-emit-llvm"])


def _back_end_arguments(ir: str) -> list[str]:
    """Return the arguments with which clang turns this IR into SPIR-V."""
    arguments = [*_COMMON_ARGUMENTS, "-mllvm", f"--spirv-ext=+{WRAP_EXTENSION}", "-c"]
    if unrolling.has_unroll_count(ir):
        arguments += ["-target", "spirv64v1.4", "-Wno-override-module"]
    return arguments


def _with_features(requires: Requirements, needed: Sequence[str]) -> Requirements:
    """Add the features that one module needs, and those that every module needs."""
    features = dict(requires.features)
    for name in needed:
        features[name] = True
    features.setdefault("__EMBEDDED_PROFILE__", False)  # such a device may lack Int64
    features["__ENDIAN_LITTLE__"] = True
    return requires._replace(features=features)


def _driver_options(flags: list[str]) -> list[str]:
    """Return the build options that the loader passes to the driver together with a module.

    Before OpenCL C 2.0, all work-groups of a launch must have the same size. A module cannot
    say that, so the options must. Intel's GPU driver reads it from -cl-std, and Intel's CPU
    driver reads it from -cl-uniform-work-group-size.
    """
    options = Options.of(flags=[f"-cl-std={DIALECT.default_standard}", *flags])
    if str(standard_in(options)).startswith("CL1"):
        options = options.overridden_by(Options(flags=("-cl-uniform-work-group-size",)))
    return [flag for flag in options.flags if not flag.startswith(_FRONT_END_ONLY)]
