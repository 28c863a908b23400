"""SPIR-V 1.0, left unoptimised for the driver to compile."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path

from ..programs import Program
from .base import Compiled, Compiler, UnsupportedError
from .clang import COMMON_FEATURES, Clang, demangle, modelled_flags
from .device_macros import Profile, requirements
from .toolbox import Toolbox

PROFILE = Profile(300, COMMON_FEATURES, knows_vendor=False)

# Optimised IR is often not valid SPIR-V, and -O0 would forbid the driver to inline.
_TARGET = ("-target", "spirv64v1.0", "-O2", "-Xclang", "-disable-llvm-passes")
# These are used up by the front end. The driver gets the others again.
_FRONT_END_ONLY = ("-cl-std", "-cl-single", "-cl-strict", "-cl-uniform", "-w")

_OP_EXTENSION, _OP_ENTRY_POINT, _OP_CAPABILITY, _OP_DECORATE = 10, 15, 17, 71
_LINKAGE_ATTRIBUTES, _IMPORT = 41, 1
_IMAGES = ("__IMAGE_SUPPORT__",)
# The device features that each capability takes. Any other is refused.
_CAPABILITIES: dict[int, tuple[str, ...]] = {
    4: (),  # Addresses
    5: (),  # Linkage
    6: (),  # Kernel
    7: (),  # Vector16
    8: (),  # Float16Buffer
    9: ("cl_khr_fp16",),  # Float16
    10: ("cl_khr_fp64",),  # Float64
    11: (),  # Int64
    12: ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"),
    13: _IMAGES,  # ImageBasic
    14: ("__opencl_c_read_write_images",),  # ImageReadWrite
    18: ("__opencl_c_work_group_collective_functions",),  # Groups
    20: _IMAGES,  # LiteralSampler
    22: (),  # Int16
    38: ("__opencl_c_generic_address_space",),  # GenericPointer
    39: (),  # Int8
    43: _IMAGES,  # Sampled1D
    44: _IMAGES,  # Image1D
    46: _IMAGES,  # SampledBuffer
    47: _IMAGES,  # ImageBuffer
}
_OP_TYPE_IMAGE, _DIM_3D, _WRITE_ONLY = 25, 2, 1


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
            arguments += ["-include", str(Path(__file__).with_name("spirv_builtins.h"))]
            self.clang.front_end(program, PROFILE, arguments, folder)
            module = (folder / "program.spv").read_bytes()
        kernels, needed = _read_module(module)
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


def _instructions(module: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    words = struct.unpack(f"<{len(module) // 4}I", module)
    position = 5  # past the header
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + length]
        position += max(length, 1)


def _text(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()


def _read_module(module: bytes) -> tuple[list[str], list[str]]:
    """Its kernels, and the features that it needs of a device."""
    kernels: list[str] = []
    needed: list[str] = []
    for opcode, operands in _instructions(module):
        if opcode == _OP_ENTRY_POINT:
            kernels.append(_text(operands[2:]))
        elif opcode == _OP_CAPABILITY and operands[0] in _CAPABILITIES:
            needed += _CAPABILITIES[operands[0]]
        elif opcode in (_OP_CAPABILITY, _OP_EXTENSION):
            what = _text(operands) if opcode == _OP_EXTENSION else operands[0]
            raise UnsupportedError(f"it needs the SPIR-V feature {what}, beyond 1.0's core")
        elif opcode == _OP_TYPE_IMAGE:
            if (operands[2], operands[-1]) == (_DIM_3D, _WRITE_ONLY):
                needed.append("cl_khr_3d_image_writes")  # no capability shows this
        elif (opcode, operands[1:2], operands[-1:]) == (
            _OP_DECORATE,
            (_LINKAGE_ATTRIBUTES,),
            (_IMPORT,),
        ) and not (name := _text(operands[2:])).startswith("__spirv_"):
            raise UnsupportedError(f"it calls {demangle(name)}, which SPIR-V cannot")
    return kernels, needed
