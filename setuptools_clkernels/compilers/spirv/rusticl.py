"""Finds the modules that Mesa's Rusticl 25 takes worse than the source."""

from __future__ import annotations

import re

from .module import Op, instructions

_POINTER_TO_INTEGER = 117


def drawback(ir: str, module: bytes) -> str | None:
    """Why that driver should get source, from the module and the IR that it came from."""
    if re.search(r"^define [^@]*@_Z\d+convert_\w+_sat", ir, re.MULTILINE):
        return "the driver crashes on our saturating conversions"
    for opcode, operands in instructions(module):
        if opcode == Op.SPEC_CONSTANT_OP and operands[2] == _POINTER_TO_INTEGER:
            return "the driver crashes on our comparisons with a null pointer"
    if re.search(r"^declare [^@]*@llvm\.fmuladd", ir, re.MULTILINE):
        return "the driver runs our a * b + c as an exact fma, many times slower"
    return None
