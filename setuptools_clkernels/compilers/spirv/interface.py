"""Reads a SPIR-V module's kernels, and what it needs of a device."""

from __future__ import annotations

from typing import NamedTuple

from ...symbols import demangle
from ..base import UnsupportedError
from .module import WRAP_EXTENSION, Op, instructions, text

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


class Interface(NamedTuple):
    kernels: list[str]
    features: list[str]  # that a device must have


def read_interface(module: bytes) -> Interface:
    """Raises UnsupportedError if it needs what no query of a device can confirm."""
    found = Interface([], [])
    for opcode, operands in instructions(module):
        if opcode == Op.ENTRY_POINT:
            found.kernels.append(text(operands[2:]))
        elif opcode == Op.CAPABILITY and operands[0] in _CAPABILITIES:
            found.features.extend(_CAPABILITIES[operands[0]])
        elif opcode == Op.CAPABILITY:
            raise UnsupportedError(f"it needs the rare SPIR-V capability {operands[0]}")
        elif opcode == Op.EXTENSION and text(operands) != WRAP_EXTENSION:
            raise UnsupportedError(f"it needs the extension {text(operands)}")
        elif opcode == Op.TYPE_IMAGE:
            if (operands[2], operands[-1]) == (_DIM_3D, _WRITE_ONLY):
                found.features.append("cl_khr_3d_image_writes")  # it has no capability
        elif opcode == Op.DECORATE and operands[1] == _LINKAGE_ATTRIBUTES:
            name = text(operands[2:])
            if operands[-1] == _IMPORT and not name.startswith("__spirv_BuiltIn"):
                raise UnsupportedError(
                    f"it calls {demangle(name)}, which has no definition in SPIR-V"
                )
    return found
