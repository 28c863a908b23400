"""Source -> SPIR-V, with what it requires of a device."""

from __future__ import annotations

from collections.abc import Sequence

from ...project.programs import SourceProgram
from ...runtime.opencl.spirv import WRAP_EXTENSION
from ..base import Compiled, Compiler
from ..clang.device_macros import Profile, requirements
from ..clang.tool import COMMON_FEATURES, Clang, linking, modelled_flags
from ..toolbox import Toolbox
from .interface import read_interface
from .layout import check_layout
from .mending import mend, shield_truncations

PROFILE = Profile(300, COMMON_FEATURES, knows_vendor=False)

# Optimised IR is often not valid SPIR-V, and -O0 would forbid the driver to inline.
_TARGET = ("-target", "spirv64v1.0", "-O2", "-Xclang", "-disable-llvm-passes")
# These are used up by the front end. The driver gets the others again.
_FRONT_END_ONLY = ("-cl-std", "-cl-single", "-cl-strict", "-cl-uniform", "-w")


class Spirv(Compiler):
    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.version = self.clang.version

    def expand(self, request: str) -> list[str]:
        return [request]

    def compile(self, program: SourceProgram, target: str) -> Compiled:
        flags = modelled_flags(program)
        requires = requirements(program, PROFILE)
        module = self._module(program, flags)
        check_layout(module)
        kernels, needed = read_interface(module)
        features = {**requires.features, **dict.fromkeys(needed, True)}
        features.setdefault("__EMBEDDED_PROFILE__", False)  # it may lack Int64
        features["__ENDIAN_LITTLE__"] = True
        return Compiled(
            target,
            "spirv",
            module,
            kernels,
            requires._replace(features=features),
            [flag for flag in flags if not flag.startswith(_FRONT_END_ONLY)],
        )

    def _module(self, program: SourceProgram, flags: Sequence[str]) -> bytes:
        with self.toolbox.scratch() as folder:
            first = [*_TARGET, "-cl-std=CL1.2", *flags, "-S", "-emit-llvm", "-o", "a.ll"]
            first += linking(self.clang.library("spirv", PROFILE, _TARGET))
            self.clang.front_end(program, PROFILE, first, folder)
            ir = shield_truncations((folder / "a.ll").read_text("utf-8"))
            (folder / "b.ll").write_bytes(ir.encode())
            # The loader takes this out again for a driver that lacks it.
            extension = "-mllvm", f"--spirv-ext=+{WRAP_EXTENSION}"
            self.clang.run([*_TARGET, *extension, "-c", "b.ll", "-o", "c.spv"], folder)
            return mend((folder / "c.spv").read_bytes())
