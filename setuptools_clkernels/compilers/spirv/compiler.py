"""Source -> SPIR-V, with what it requires of a device."""

from __future__ import annotations

import re

from ...programs import Program
from ..base import Compiled, Compiler, UnsupportedError
from ..clang import COMMON_FEATURES, Clang, linking, modelled_flags
from ..device_macros import Profile, requirements
from ..toolbox import Toolbox
from .module import mend, passes_private_pointers, read_interface

PROFILE = Profile(300, COMMON_FEATURES, knows_vendor=False)

# Optimised IR is often not valid SPIR-V, and -O0 would forbid the driver to inline.
_TARGET = ("-target", "spirv64v1.0", "-O2", "-Xclang", "-disable-llvm-passes")
# These are used up by the front end. The driver gets the others again.
_FRONT_END_ONLY = ("-cl-std", "-cl-single", "-cl-strict", "-cl-uniform", "-w")
_WIDELY_ALIGNED = re.compile(r"= alloca .*, align \d{3}")


class Spirv(Compiler):
    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.version = self.clang.version

    def expand(self, request: str) -> list[str]:
        return [request]

    def compile(self, program: Program, target: str) -> Compiled:
        flags = modelled_flags(program)
        requires = requirements(program, PROFILE)
        with self.toolbox.scratch() as folder:
            arguments = [*_TARGET, "-cl-std=CL1.2", *flags, "-c", "-o", "program.spv"]
            arguments += linking(self.clang.library("spirv", PROFILE, _TARGET))
            self.clang.front_end(program, PROFILE, arguments, folder)
            module = mend((folder / "program.spv").read_bytes())
            if passes_private_pointers(module):
                arguments += ["-S", "-emit-llvm", "-o", "program.ll"]
                self.clang.front_end(program, PROFILE, arguments, folder)
                if _WIDELY_ALIGNED.search((folder / "program.ll").read_text("utf-8")):
                    raise UnsupportedError(
                        "it has a private variable aligned to 128 bytes, such as a "
                        "double16, and passes a private pointer to a built-in; in SPIR-V "
                        "that crashes Intel's CPU driver"
                    )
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
