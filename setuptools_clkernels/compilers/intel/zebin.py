"""Reads zebin, the ELF format in which ocloc writes code.

A zebin has the machine code of each kernel, the program's constants, and the SPIR-V from
which a driver may compile the program again.
"""

from __future__ import annotations

import io
import re

from elftools.elf.elffile import ELFFile

CONSTANTS_SECTION = ".data.const"
SPIRV_SECTION = ".spv"
_OLDER_FORMAT_SECTION = "Intel(R) OpenCL Device Binary"
_GPU_NAME_SECTION = ".note.intelgt.compat"
_CODE_SECTION_PREFIX = ".text."  # followed by a kernel's name
_NOT_A_KERNEL = "Intel_Symbol_Table_Void_Program"

# Newer compilers label each kernel with a hash of the SPIR-V. The label is four instructions
# that move a 32-bit number into the null register, and so have no effect.
_MOVE_TO_NULL = rb"\x61\x00[\x04\x10]\x80\x20\x42\x01\x00\x00\x00\x00\x00...."
_HASH_LABEL = re.compile(rb"(?:%b){4}" % _MOVE_TO_NULL, re.DOTALL)


def is_zebin(elf: bytes) -> bool:
    """Tell a zebin from Intel's older format, which is an ELF file too."""
    return _OLDER_FORMAT_SECTION not in _sections(elf)


def kernel_names(zebin: bytes) -> list[str]:
    """List the program's kernels."""
    names = []
    for section in _sections(zebin):
        if section.startswith(_CODE_SECTION_PREFIX):
            names.append(section.removeprefix(_CODE_SECTION_PREFIX))
    return [name for name in names if name != _NOT_A_KERNEL]


def behaviour(zebin: bytes) -> dict[str, bytes]:
    """Return all that decides what the code does, by section.

    That is everything but the name of the GPU, and the hash in each kernel.
    """
    sections = _sections(zebin)
    sections.pop(_GPU_NAME_SECTION, None)
    for name, data in sections.items():
        if name.startswith(_CODE_SECTION_PREFIX):
            sections[name] = _HASH_LABEL.sub(lambda label: bytes(len(label[0])), data)
    return sections


def _sections(zebin: bytes) -> dict[str, bytes]:
    elf = ELFFile(io.BytesIO(zebin))
    return {section.name: section.data() for section in elf.iter_sections()}
