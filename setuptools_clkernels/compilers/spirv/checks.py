"""Reads a SPIR-V module: its kernels, what it needs of a device, and what is wrong with it."""

from __future__ import annotations

import re

from ...symbols import demangle
from ..errors import UnsupportedError
from .module import ALIGNMENT, WRAP_EXTENSION, Op, instructions, text

_LINKAGE_ATTRIBUTES, _IMPORT = 41, 1
_DIM_3D, _WRITE_ONLY = 2, 1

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

_POINTER_BYTES = 8
_FUNCTION_STORAGE = 7


def read_interface(module: bytes) -> tuple[list[str], list[str]]:
    """Read a module's kernels, and the features that it needs.

    Raises UnsupportedError if it needs what no query of a device can confirm.
    """
    kernels: list[str] = []
    features: list[str] = []
    for opcode, operands in instructions(module):
        if opcode == Op.ENTRY_POINT:
            kernels.append(text(operands[2:]))
        elif opcode == Op.CAPABILITY and operands[0] in _CAPABILITIES:
            features.extend(_CAPABILITIES[operands[0]])
        elif opcode == Op.CAPABILITY:
            raise UnsupportedError(f"it needs the rare SPIR-V capability {operands[0]}")
        elif opcode == Op.EXTENSION and text(operands) != WRAP_EXTENSION:
            raise UnsupportedError(f"it needs the extension {text(operands)}")
        elif opcode == Op.TYPE_IMAGE:
            if (operands[2], operands[-1]) == (_DIM_3D, _WRITE_ONLY):
                features.append("cl_khr_3d_image_writes")  # it has no capability
        elif opcode == Op.DECORATE and operands[1] == _LINKAGE_ATTRIBUTES:
            name = text(operands[2:])
            if operands[-1] == _IMPORT and not name.startswith("__spirv_BuiltIn"):
                raise UnsupportedError(
                    f"it calls {demangle(name)}, which has no definition in SPIR-V"
                )
    return kernels, features


def check_layout(module: bytes) -> None:
    """Raise UnsupportedError if LLVM's back end may have given data too little room.

    It guesses the types behind LLVM's untyped pointers, and a wrong guess can still validate.
    """
    alignments: dict[int, int] = {}
    constants: dict[int, int] = {}
    pointees: dict[int, int] = {}
    sizes: dict[int, int] = {}  # at least: padding is left out
    boolean = None

    def size(of: int) -> int:
        return sizes.get(of, _POINTER_BYTES)

    for opcode, operands in instructions(module):
        if opcode == Op.DECORATE and operands[1] == ALIGNMENT:
            alignments[operands[0]] = operands[2]
        elif opcode == Op.CONSTANT:
            constants[operands[1]] = operands[2]
        elif opcode == Op.TYPE_BOOL:
            boolean = operands[0]
        elif opcode == Op.TYPE_POINTER:
            if operands[2] == boolean and operands[1] != _FUNCTION_STORAGE:
                raise _mistranslated("a bool in constant, local or global memory")
            pointees[operands[0]] = operands[2]
        elif opcode in (Op.TYPE_INT, Op.TYPE_FLOAT):
            sizes[operands[0]] = operands[1] // 8
        elif opcode == Op.TYPE_VECTOR:
            sizes[operands[0]] = size(operands[1]) * (
                4 if operands[2] == 3 else operands[2]
            )
        elif opcode in (Op.TYPE_ARRAY, Op.TYPE_STRUCT):
            if not pointees.keys().isdisjoint(operands[1:]):
                # `int *p[4][4]` comes out as an array of four.
                raise _mistranslated("pointers in an array or struct")
            sizes[operands[0]] = (
                size(operands[1]) * constants.get(operands[2], 0)
                if opcode == Op.TYPE_ARRAY
                else sum(map(size, operands[1:]))
            )
        elif opcode == Op.VARIABLE and operands[2] == _FUNCTION_STORAGE:
            # `char *p` can come out as a char, with only its alignment left to tell.
            alignment = alignments.get(operands[1])
            if size(pointees[operands[0]]) < _POINTER_BYTES == alignment:
                raise _mistranslated("a pointer variable")


def _mistranslated(what: str) -> UnsupportedError:
    return UnsupportedError(f"it has {what}, which LLVM's SPIR-V back end mistranslates")


def rusticl_crash(ir: str, module: bytes) -> str | None:
    """Say why Mesa's Rusticl 25 would crash on this module, if it would."""
    if re.search(r"^define [^@]*@_Z\d+convert_\w+_sat", ir, re.MULTILINE):
        return "the driver crashes on our saturating conversions"
    for opcode, _operands in instructions(module):
        if opcode == Op.SPEC_CONSTANT_OP:
            return "the driver crashes on constant addresses, such as a null pointer"
        if opcode == Op.LOOP_CONTROL_INTEL:
            return "the driver crashes on hints on unrolling"
    return None
