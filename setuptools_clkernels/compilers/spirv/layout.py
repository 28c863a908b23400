"""Refuses SPIR-V modules in which a variable may be too small for its data.

Pointers have no type in LLVM, but they have one in SPIR-V. So LLVM's back end has to guess
these types, and a module with a wrong guess can still pass validation.
"""

from __future__ import annotations

from ..errors import UnsupportedError
from .module import ALIGNMENT_DECORATION, Op, Operands, instructions

_POINTER_BYTES = 8
_FUNCTION_STORAGE = 7  # the storage class of private variables


def check_layout(module: bytes) -> None:
    """Raise UnsupportedError if LLVM's back end may have given a variable too little memory."""
    checker = _LayoutChecker()
    for opcode, operands in instructions(module):
        checker.check(opcode, operands)


class _LayoutChecker:
    """Learns the sizes of a module's types, and checks the types and variables as they come."""

    def __init__(self) -> None:
        # The keys of these are SPIR-V ids.
        self.alignments: dict[int, int] = {}
        self.constants: dict[int, int] = {}
        self.pointee_types: dict[int, int] = {}
        self.sizes: dict[int, int] = {}  # lower bounds, because padding is not counted
        self.bool_type: int | None = None

    def check(self, opcode: int, operands: Operands) -> None:
        """Read the next instruction. Raises UnsupportedError if it may be mistranslated."""
        if opcode == Op.DECORATE and operands[1] == ALIGNMENT_DECORATION:
            target, _decoration, alignment = operands
            self.alignments[target] = alignment
        elif opcode == Op.CONSTANT:
            _type, constant, low_word, *_ = operands
            self.constants[constant] = low_word
        elif opcode == Op.TYPE_BOOL:
            self.bool_type = operands[0]
        elif opcode == Op.TYPE_POINTER:
            self._add_pointer_type(*operands)
        elif opcode in (Op.TYPE_INT, Op.TYPE_FLOAT):
            scalar, bits, *_ = operands
            self.sizes[scalar] = bits // 8
        elif opcode == Op.TYPE_VECTOR:
            vector, element, count = operands
            padded_count = 4 if count == 3 else count
            self.sizes[vector] = self._size(element) * padded_count
        elif opcode == Op.TYPE_ARRAY:
            array, element, length = operands
            self._refuse_pointers([element])
            self.sizes[array] = self._size(element) * self.constants.get(length, 0)
        elif opcode == Op.TYPE_STRUCT:
            struct, *members = operands
            self._refuse_pointers(members)
            self.sizes[struct] = sum(self._size(member) for member in members)
        elif opcode == Op.VARIABLE:
            pointer_type, variable, storage, *_ = operands
            if storage == _FUNCTION_STORAGE:
                self._check_private_variable(pointer_type, variable)

    def _size(self, type_id: int) -> int:
        return self.sizes.get(type_id, _POINTER_BYTES)

    def _add_pointer_type(self, pointer_type: int, storage: int, pointee_type: int) -> None:
        if pointee_type == self.bool_type and storage != _FUNCTION_STORAGE:
            raise _mistranslated("a bool in constant, local or global memory")
        self.pointee_types[pointer_type] = pointee_type

    def _refuse_pointers(self, member_types: list[int]) -> None:
        # For example, `int *p[4][4]` is translated to an array of only four elements.
        if any(member in self.pointee_types for member in member_types):
            raise _mistranslated("pointers in an array or struct")

    def _check_private_variable(self, pointer_type: int, variable: int) -> None:
        # `char *p` can be translated to a plain char. Only its alignment then shows that it
        # was meant to be a pointer.
        is_smaller_than_pointer = (
            self._size(self.pointee_types[pointer_type]) < _POINTER_BYTES
        )
        if is_smaller_than_pointer and self.alignments.get(variable) == _POINTER_BYTES:
            raise _mistranslated("a pointer variable")


def _mistranslated(construct: str) -> UnsupportedError:
    return UnsupportedError(
        f"it has {construct}, which LLVM's SPIR-V back end mistranslates"
    )
