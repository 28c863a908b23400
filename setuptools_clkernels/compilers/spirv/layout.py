"""Refuses a module in which LLVM's back end may have given data too little room.

It guesses the types behind LLVM's untyped pointers, and a wrong guess can still validate.
"""

from __future__ import annotations

from ..base import UnsupportedError
from .module import ALIGNMENT, Op, instructions

_POINTER_BYTES = 8
_FUNCTION_STORAGE = 7


def check_layout(module: bytes) -> None:
    """Raise UnsupportedError if the module has one of the types that go wrong."""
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
            sizes[operands[0]] = size(operands[1]) * (operands[2] + (operands[2] == 3))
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
