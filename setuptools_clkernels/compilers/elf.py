"""Checks that a vendor's tool wrote all of its output."""

from __future__ import annotations

import io

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from .base import ToolError


def whole_elf(code: bytes) -> bytes:
    """`code` itself. On a full disk a tool may cut it short and still report success."""
    try:
        elf = ELFFile(io.BytesIO(code))
        ends = [elf["e_phoff"] + elf["e_phnum"] * elf["e_phentsize"]]
        ends += [elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]]
        # ptxas writes both tables last, and its many sections are slow to read.
        if elf["e_machine"] != "EM_CUDA":
            sections = elf.iter_sections("SHT_PROGBITS")
            ends += [section["sh_offset"] + section["sh_size"] for section in sections]
    except ELFError:
        ends = [len(code) + 1]
    if max(ends) > len(code):
        raise ToolError("the compiler's output is cut short; is the disk full?")
    return code
