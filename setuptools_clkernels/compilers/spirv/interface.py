"""Reads from a SPIR-V module which kernels it has, and which devices can run it."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...symbols import demangle
from ..errors import UnsupportedError
from .module import WRAP_EXTENSION, Op, Operands, decode_string, instructions

# Values of operands, from the SPIR-V specification.
_LINKAGE_DECORATION = 41
_IMPORT_LINKAGE = 1
_DIM_3D = 2
_WRITE_ONLY = 1

_SATURATING_CONVERSION = re.compile(r"^define [^@]*@_Z\d+convert_\w+_sat", re.MULTILINE)

_IMAGES = ("__IMAGE_SUPPORT__",)
# The device features that each SPIR-V capability needs. All other capabilities are refused.
_FEATURES_BY_CAPABILITY: dict[int, tuple[str, ...]] = {
    4: (),  # Addresses
    5: (),  # Linkage
    6: (),  # Kernel
    7: (),  # Vector16
    8: (),  # Float16Buffer
    9: ("cl_khr_fp16",),  # Float16
    10: ("cl_khr_fp64",),  # Float64
    11: (),  # Int64
    12: ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"),  # Int64Atomics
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
    """The kernels that a module offers, and the device features that it needs."""

    kernels: list[str]
    features: list[str]


def read_interface(module: bytes) -> Interface:
    """Read the names of a module's kernels, and the device features that the module needs.

    Raises UnsupportedError if the module needs something that we cannot ask a device about.
    """
    kernels: list[str] = []
    features: list[str] = []
    for opcode, operands in instructions(module):
        if opcode == Op.ENTRY_POINT:
            _execution_model, _function, *name = operands
            kernels.append(decode_string(name))
        elif opcode == Op.CAPABILITY:
            features.extend(_features_for(operands[0]))
        elif opcode == Op.EXTENSION:
            _check_extension(decode_string(operands))
        elif opcode == Op.TYPE_IMAGE and _is_writable_3d_image(operands):
            features.append("cl_khr_3d_image_writes")  # SPIR-V has no capability for this
        elif opcode == Op.DECORATE and operands[1] == _LINKAGE_DECORATION:
            _check_linkage(operands)
    return Interface(kernels, features)


def _features_for(capability: int) -> tuple[str, ...]:
    if capability not in _FEATURES_BY_CAPABILITY:
        raise UnsupportedError(f"it needs the rare SPIR-V capability {capability}")
    return _FEATURES_BY_CAPABILITY[capability]


def _check_extension(name: str) -> None:
    if name != WRAP_EXTENSION:
        raise UnsupportedError(f"it needs the extension {name}")


def _is_writable_3d_image(image_type: Operands) -> bool:
    _id, _sampled_type, dimensions, *_, access = image_type
    return dimensions == _DIM_3D and access == _WRITE_ONLY


def _check_linkage(decoration: Operands) -> None:
    """Raise UnsupportedError if a symbol is imported, unless it is a built-in variable."""
    _target, _kind, *name_words, linkage = decoration
    name = decode_string(name_words)
    if linkage == _IMPORT_LINKAGE and not name.startswith("__spirv_BuiltIn"):
        raise UnsupportedError(
            f"it calls {demangle(name)}, which has no definition in SPIR-V"
        )


def why_rusticl_crashes(ir: str, module: bytes) -> str | None:
    """Return the reason why Mesa's Rusticl 25 would crash on a module, or None if it would not.

    `ir` is the LLVM IR from which the module was made.
    """
    if _SATURATING_CONVERSION.search(ir):
        return "the driver crashes on our saturating conversions"
    for opcode, _operands in instructions(module):
        if opcode == Op.SPEC_CONSTANT_OP:
            return "the driver crashes on constant addresses, such as a null pointer"
        if opcode == Op.LOOP_CONTROL_INTEL:
            return "the driver crashes on hints on unrolling"
    return None
