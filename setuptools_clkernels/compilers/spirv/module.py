"""Reads a SPIR-V module, and mends what LLVM's back end gets wrong in it."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ..base import UnsupportedError
from ..clang import demangle

_HEADER_WORDS, _ID_BOUND = 5, 3
_LINKAGE_ATTRIBUTES, _IMPORT = 41, 1
_FUNCTION_STORAGE = 7
_DIM_3D, _WRITE_ONLY = 2, 1


class _Op(IntEnum):
    NAME = 5
    EXTENSION = 10
    EXT_INST = 12
    ENTRY_POINT = 15
    CAPABILITY = 17
    TYPE_INT = 21
    TYPE_VECTOR = 23
    TYPE_IMAGE = 25
    TYPE_POINTER = 32
    CONSTANT_NULL = 46
    DECORATE = 71
    U_CONVERT = 113
    BITWISE_AND = 199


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


class Interface(NamedTuple):
    kernels: list[str]
    features: list[str]  # that a device must have


def mend(module: bytes) -> bytes:
    """A driver need not notice that a module is invalid."""
    words = list(_words(module)[:_HEADER_WORDS])
    integer_types: set[int] = set()
    type_of: dict[int, int] = {}

    def emit(opcode: int, *operands: int) -> None:
        words.extend(((len(operands) + 1) << 16 | opcode, *operands))

    for opcode, operands in _instructions(module):
        if opcode in (_Op.TYPE_INT, _Op.TYPE_VECTOR):
            integer_types.add(operands[0])
        elif len(operands) > 1 and operands[0] in integer_types:
            type_of[operands[1]] = operands[0]
        if opcode == _Op.NAME and _text(operands[1:]).startswith("_Z"):
            # A driver that turns instructions back into calls would call our own
            # function of that name, which may hold that very instruction.
            continue
        if opcode == _Op.CONSTANT_NULL:
            operands = operands[:2]  # a null event that is used twice gets extra words
        elif opcode == _Op.BITWISE_AND:
            # (uint)(uchar)x becomes a mask, with no conversion if x is not a uint.
            result_type, result, value, mask = operands
            if type_of.get(value, result_type) != result_type:
                emit(_Op.U_CONVERT, result_type, words[_ID_BOUND], value)
                operands = (result_type, result, words[_ID_BOUND], mask)
                words[_ID_BOUND] += 1
        emit(opcode, *operands)
    return struct.pack(f"<{len(words)}I", *words)


def read_interface(module: bytes) -> Interface:
    found = Interface([], [])
    for opcode, operands in _instructions(module):
        if opcode == _Op.ENTRY_POINT:
            found.kernels.append(_text(operands[2:]))
        elif opcode == _Op.CAPABILITY and operands[0] in _CAPABILITIES:
            found.features.extend(_CAPABILITIES[operands[0]])
        elif opcode == _Op.CAPABILITY:
            raise UnsupportedError(f"it needs the rare SPIR-V capability {operands[0]}")
        elif opcode == _Op.EXTENSION:
            raise UnsupportedError(f"it needs the extension {_text(operands)}")
        elif opcode == _Op.TYPE_IMAGE:
            if (operands[2], operands[-1]) == (_DIM_3D, _WRITE_ONLY):
                found.features.append("cl_khr_3d_image_writes")  # it has no capability
        elif opcode == _Op.DECORATE and operands[1] == _LINKAGE_ATTRIBUTES:
            name = _text(operands[2:])
            if operands[-1] == _IMPORT and not name.startswith("__spirv_BuiltIn"):
                raise UnsupportedError(
                    f"it calls {demangle(name)}, which has no definition in SPIR-V"
                )
    return found


def passes_private_pointers(module: bytes) -> bool:
    """Whether a built-in, such as sincos or vload4, gets a pointer to private memory."""
    types: set[int] = set()
    pointers: set[int] = set()
    for opcode, operands in _instructions(module):
        if opcode == _Op.TYPE_POINTER and operands[1] == _FUNCTION_STORAGE:
            types.add(operands[0])
        elif opcode == _Op.EXT_INST and not pointers.isdisjoint(operands[4:]):
            return True
        elif len(operands) > 1 and operands[0] in types:
            pointers.add(operands[1])
    return False


def _words(module: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(module) // 4}I", module)


def _instructions(module: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    words, position = _words(module), _HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + length]
        position += max(length, 1)


def _text(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()
