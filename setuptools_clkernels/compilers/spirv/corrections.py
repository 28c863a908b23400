"""Corrects what LLVM's SPIR-V back end gets wrong. A driver need not notice any of it."""

from __future__ import annotations

import re

from ...symbols import demangle
from ..errors import UnsupportedError
from .module import ALIGNMENT, Instruction, Op, assemble, header, instructions, text

_ID_BOUND = 3  # its place in the header
_FLOAT16_BUFFER = 8
_TYPES = (Op.TYPE_INT, Op.TYPE_FLOAT, Op.TYPE_VECTOR, Op.TYPE_POINTER)
_BYTE = Instruction(Op.TYPE_INT, (8, 0))

# OpenCL.std's vloadn to vstorea_halfn_r, with the place of their pointer operand.
_VLOADN, _VSTOREN = 171, 172
_POINTER_AT = {
    **dict.fromkeys((_VLOADN, 173, 174, 179), 5),
    **dict.fromkeys((_VSTOREN, 175, 176, 177, 178, 180, 181), 6),
}

# SPIR-V numbers channel types from 0, and OpenCL C from this value of the host API.
_FIRST_CHANNEL_TYPE = 0x10D0
# The back end gives these atomics the wrong scope and order, and printf a wrong format.
_MISTRANSLATED = re.compile(
    r"^declare [^@]*@(printf|_Z\d+atomic_(?:fetch|load|store|exchange|compare|flag|work)\w+)\(",
    re.MULTILINE,
)
_TRUNCATION = re.compile(r"^  %(\S+) = (trunc .*)$", re.MULTILINE)
_NARROWED = re.compile(r"trunc .* to (i\d+|<\d+ x i\d+>)")
_GENERIC_NULL = re.compile(
    r"addrspacecast \(ptr addrspace\(4\) null to ptr(?: addrspace\(\d\))?\)"
)

_Operands = tuple[int, ...]


def prepare(ir: str) -> str:
    """Respell two forms in LLVM IR for the back end, each within one instruction.

    Raises UnsupportedError for a call of which the back end would make wrong code.
    """
    if call := _MISTRANSLATED.search(ir):
        name = demangle(call[1])
        raise UnsupportedError(
            f"it calls {name}, which LLVM's SPIR-V back end mistranslates"
        )
    # clang makes each null pointer from a generic one, which OpenCL C 1.2 lacks.
    lines = (
        line if ' c"' in line else _GENERIC_NULL.sub("null", line)
        for line in ir.split("\n")
    )
    return _TRUNCATION.sub(_shielded, "\n".join(lines))


def _shielded(truncation: re.Match[str]) -> str:
    """Put a `freeze` behind a truncation.

    The back end folds `(uint)(uchar)x` into a value that still has the type of x.
    """
    name, instruction = truncation.groups()
    if not (narrowed := _NARROWED.fullmatch(instruction)) or '"' in name:
        raise UnsupportedError(f"clang wrote a cast in an unknown form: {instruction:.120}")
    if narrowed[1].endswith(("i1", "i1>")):
        return truncation[0]
    return (
        f"  %narrow.{name} = {instruction}\n  %{name} = freeze {narrowed[1]} %narrow.{name}"
    )


def correct(module: bytes) -> bytes:
    """Put right the known faults in the back end's module, one instruction at a time."""
    corrector = _Corrector(header(module))
    for instruction in instructions(module):
        corrector.take(*instruction)
    return assemble(corrector.header, corrector.declarations + corrector.functions)


def _alignment(written: int) -> int:
    """Recover a private variable's alignment, which went through a signed byte."""
    if not written:
        raise UnsupportedError("it has a private variable aligned to over 128 bytes")
    return min(written, 2**32 - written)


class _Corrector:
    def __init__(self, head: list[int]) -> None:
        self.header = head
        self.declarations: list[Instruction] = []
        self.functions: list[Instruction] = []
        self.types: dict[int, Instruction] = {}  # each without its own id
        self.type_of: dict[int, int] = {}

    def take(self, opcode: int, operands: _Operands) -> None:
        if opcode in _TYPES:
            self.types[operands[0]] = Instruction(opcode, operands[1:])
        elif len(operands) > 1 and operands[0] in self.types:
            self.type_of[operands[1]] = operands[0]

        if opcode == Op.NAME and text(operands[1:]).startswith("_Z"):
            # A driver that turns instructions back into calls would call our own
            # function of that name, which may hold that very instruction.
            return
        if opcode == Op.CONSTANT_NULL:
            operands = operands[:2]  # a null event that is used twice gets extra words
        elif opcode == Op.DECORATE and operands[1] == ALIGNMENT:
            operands = (*operands[:2], _alignment(operands[2]))
        elif opcode == Op.EXT_INST and operands[3] in _POINTER_AT:
            operands = self._with_element_pointer(operands)
        elif opcode == Op.SPEC_CONSTANT_OP and operands[2] == Op.IN_BOUNDS_PTR_ACCESS_CHAIN:
            operands = self._with_byte_offset(operands)
        elif opcode == Op.IMAGE_QUERY_FORMAT:
            opcode, operands = Op.I_ADD, self._as_channel_type(*operands)
        in_function = self.functions or opcode == Op.FUNCTION
        section = self.functions if in_function else self.declarations
        section.append(Instruction(opcode, operands))

    def _as_channel_type(self, kind: int, result: int, image: int) -> _Operands:
        """Make the query, and give the operands of the sum that takes its place."""
        first, raw = self._new_id(), self._new_id()
        self.declarations.append(
            Instruction(Op.CONSTANT, (kind, first, _FIRST_CHANNEL_TYPE))
        )
        self.functions.append(Instruction(Op.IMAGE_QUERY_FORMAT, (kind, raw, image)))
        return kind, result, raw, first

    def _with_byte_offset(self, operands: _Operands) -> _Operands:
        """Make a constant address count in bytes, by first casting its base to bytes.

        clang gives `taps + 2` as an offset in bytes. The back end uses that offset as an
        index into the array or struct.
        """
        kind, result, operation, base, *indices = operands
        _storage, pointee = self.types[kind].operands
        if self.types.get(pointee) != _BYTE or len(indices) != 2:
            raise UnsupportedError("it has a constant address of an unknown form")
        _zero, offset = indices
        cast = self._new_id()
        self.declarations.append(
            Instruction(Op.SPEC_CONSTANT_OP, (kind, cast, Op.BITCAST, base))
        )
        return kind, result, operation, cast, offset

    def _with_element_pointer(self, operands: _Operands) -> _Operands:
        """Give a vector load or store a pointer to one element.

        `vload4(0, array)` gets a pointer to the whole of a local or constant array.
        """
        function = operands[3]
        if function in (_VLOADN, _VSTOREN):
            vector = operands[0] if function == _VLOADN else self.type_of[operands[4]]
            element = self.types[vector].operands[0]
        else:
            element = self._type(Op.TYPE_FLOAT, 16)
        place = _POINTER_AT[function]
        storage, pointee = self.types[self.type_of[operands[place]]].operands
        if pointee == element:
            return operands
        pointer = self._type(Op.TYPE_POINTER, storage, element)
        cast = self._new_id()
        self.functions.append(Instruction(Op.BITCAST, (pointer, cast, operands[place])))
        return (*operands[:place], cast, *operands[place + 1 :])

    def _type(self, opcode: Op, *operands: int) -> int:
        """Return the id of a type, which is declared if need be."""
        wanted = Instruction(opcode, operands)
        for known, declared in self.types.items():
            if declared == wanted:
                return known
        self.types[new := self._new_id()] = wanted
        self.declarations.append(Instruction(opcode, (new, *operands)))
        if opcode == Op.TYPE_FLOAT:
            self.declarations.insert(0, Instruction(Op.CAPABILITY, (_FLOAT16_BUFFER,)))
        return new

    def _new_id(self) -> int:
        self.header[_ID_BOUND] += 1
        return self.header[_ID_BOUND] - 1
