"""Works around bugs in LLVM's SPIR-V back end.

`prepare` edits the LLVM IR before the back end runs, and `correct` edits the SPIR-V module
afterwards. Without them, a driver might accept the module and compute wrong results.
"""

from __future__ import annotations

import re

from ...symbols import demangle
from ..errors import UnsupportedError
from .module import (
    ALIGNMENT_DECORATION,
    Instruction,
    Op,
    Operands,
    assemble,
    decode_string,
    header,
    instructions,
)

# The back end gives these atomics the wrong scope and order, and printf a wrong format.
_MISTRANSLATED_FUNCTION = re.compile(
    r"^declare [^@]*@(printf|_Z\d+atomic_(?:fetch|load|store|exchange|compare|flag|work)\w+)\(",
    re.MULTILINE,
)
# The groups are the name of the result, and the instruction.
_TRUNCATION = re.compile(r"^  %(\S+) = (trunc .*)$", re.MULTILINE)
_TRUNCATION_TO_INTEGERS = re.compile(r"trunc .* to (?P<type>i\d+|<\d+ x i\d+>)")
_CAST_OF_GENERIC_NULL = re.compile(
    r"addrspacecast \(ptr addrspace\(4\) null to ptr(?: addrspace\(\d\))?\)"
)

# The header word at this position is greater than every id in the module.
_ID_BOUND_POSITION = 3
_FLOAT16_BUFFER_CAPABILITY = 8
_TRACKED_TYPES = (Op.TYPE_INT, Op.TYPE_FLOAT, Op.TYPE_VECTOR, Op.TYPE_POINTER)
_BYTE_TYPE = Instruction(Op.TYPE_INT, (8, 0))

# The vector loads and stores in the extended instruction set OpenCL.std.
_VLOADN = 171
_VSTOREN = 172
_HALF_LOADS = (173, 174, 179)  # vload_half, vload_halfn and vloada_halfn
_HALF_STORES = (175, 176, 177, 178, 180, 181)  # vstore_half and its variants
_VECTOR_LOADS = (_VLOADN, *_HALF_LOADS)
_VECTOR_STORES = (_VSTOREN, *_HALF_STORES)
# Positions among the operands of OpExtInst.
_FUNCTION_POSITION = 3
_STORED_VALUE_POSITION = 4
_LOAD_POINTER_POSITION = 5
_STORE_POINTER_POSITION = 6

# SPIR-V numbers the channel types of images from 0, but OpenCL C starts at this value.
_FIRST_CHANNEL_TYPE = 0x10D0


def prepare(ir: str) -> str:
    """Rewrite null pointers and truncations in LLVM IR into forms that the back end handles.

    Raises UnsupportedError if the IR calls a function that the back end mistranslates.
    """
    if declaration := _MISTRANSLATED_FUNCTION.search(ir):
        name = demangle(declaration[1])
        raise UnsupportedError(
            f"it calls {name}, which LLVM's SPIR-V back end mistranslates"
        )
    ir = _with_plain_null_pointers(ir)
    return _TRUNCATION.sub(_with_freeze, ir)


def _with_plain_null_pointers(ir: str) -> str:
    """Replace each cast of a generic null pointer with a plain `null`.

    clang writes every null pointer as such a cast, but OpenCL C 1.2 has no generic pointers.
    """
    lines = []
    for line in ir.split("\n"):
        has_string_literal = ' c"' in line
        if not has_string_literal:
            line = _CAST_OF_GENERIC_NULL.sub("null", line)
        lines.append(line)
    return "\n".join(lines)


def _with_freeze(truncation: re.Match[str]) -> str:
    """Add a `freeze` instruction after a truncation, so that the back end cannot fold it.

    The back end would fold `(uint)(uchar)x` into a value that still has the type of x.
    """
    name, instruction = truncation.groups()
    parsed = _TRUNCATION_TO_INTEGERS.fullmatch(instruction)
    if not parsed or '"' in name:
        raise UnsupportedError(f"clang wrote a cast in an unknown form: {instruction:.120}")
    result_type = parsed["type"]
    gives_bool = result_type.endswith(("i1", "i1>"))
    if gives_bool:
        return truncation[0]
    return (
        f"  %narrow.{name} = {instruction}\n  %{name} = freeze {result_type} %narrow.{name}"
    )


def correct(module: bytes) -> bytes:
    """Fix the instructions in a SPIR-V module that LLVM's back end is known to get wrong."""
    corrector = _Corrector(header(module))
    for opcode, operands in instructions(module):
        corrector.add(opcode, operands)
    return assemble(corrector.header, corrector.declarations + corrector.functions)


def _true_alignment(written: int) -> int:
    """Recover a private variable's alignment, which the back end kept in a signed byte.

    In that byte, 128 has become -128, and larger alignments have become 0.
    """
    if written == 0:
        raise UnsupportedError("it has a private variable aligned to over 128 bytes")
    negated = 2**32 - written
    return min(written, negated)


class _Corrector:
    """Builds a corrected copy of a module, one instruction at a time."""

    def __init__(self, header_words: list[int]) -> None:
        self.header = header_words
        self.declarations: list[Instruction] = []  # all before the first function
        self.functions: list[Instruction] = []
        self.types: dict[int, Instruction] = {}  # by id; the id is not among the operands
        self.type_of: dict[int, int] = {}  # the id of each value's type, by the value's id

    def add(self, opcode: int, operands: Operands) -> None:
        """Append the corrected form of an instruction to the new module."""
        self._remember_types(opcode, operands)
        if opcode == Op.NAME and decode_string(operands[1:]).startswith("_Z"):
            # Drop mangled names. A driver may turn an instruction back into a call of the
            # built-in with that name. It would then call our function of the same name,
            # which may contain that very instruction.
            return
        instruction = self._corrected(opcode, operands)
        if self.functions or opcode == Op.FUNCTION:
            self.functions.append(instruction)
        else:
            self.declarations.append(instruction)

    def _remember_types(self, opcode: int, operands: Operands) -> None:
        if opcode in _TRACKED_TYPES:
            self.types[operands[0]] = Instruction(opcode, operands[1:])
        elif len(operands) > 1 and operands[0] in self.types:
            result_type, result = operands[:2]
            self.type_of[result] = result_type

    def _corrected(self, opcode: int, operands: Operands) -> Instruction:
        """Return an instruction's correct form, and append any instructions that it needs."""
        if opcode == Op.IMAGE_QUERY_FORMAT:
            return self._channel_type_query(*operands)
        if opcode == Op.CONSTANT_NULL:
            operands = operands[:2]  # a null event that is used twice has extra words
        elif opcode == Op.DECORATE and operands[1] == ALIGNMENT_DECORATION:
            target, decoration, alignment = operands
            operands = (target, decoration, _true_alignment(alignment))
        elif opcode == Op.EXT_INST:
            if operands[_FUNCTION_POSITION] in _VECTOR_LOADS:
                operands = self._with_element_pointer(operands, _LOAD_POINTER_POSITION)
            elif operands[_FUNCTION_POSITION] in _VECTOR_STORES:
                operands = self._with_element_pointer(operands, _STORE_POINTER_POSITION)
        elif opcode == Op.SPEC_CONSTANT_OP and operands[2] == Op.IN_BOUNDS_PTR_ACCESS_CHAIN:
            operands = self._with_byte_offset(operands)
        return Instruction(opcode, operands)

    def _channel_type_query(self, result_type: int, result: int, image: int) -> Instruction:
        """Append a query of an image's channel type, and return a sum that renumbers it.

        The sum converts SPIR-V's number for the channel type into OpenCL C's number.
        """
        offset = self._new_id()
        spirv_number = self._new_id()
        constant = Instruction(Op.CONSTANT, (result_type, offset, _FIRST_CHANNEL_TYPE))
        query = Instruction(Op.IMAGE_QUERY_FORMAT, (result_type, spirv_number, image))
        self.declarations.append(constant)
        self.functions.append(query)
        return Instruction(Op.I_ADD, (result_type, result, spirv_number, offset))

    def _with_byte_offset(self, operands: Operands) -> Operands:
        """Make a constant address count its offset in bytes, by casting its base to bytes.

        clang writes an address such as `table + 2` with an offset in bytes. The back end
        wrongly uses that offset as an index into the array or struct.
        """
        result_type, result, operation, base, *indices = operands
        _storage, pointee_type = self.types[result_type].operands
        if self.types.get(pointee_type) != _BYTE_TYPE or len(indices) != 2:
            raise UnsupportedError("it has a constant address of an unknown form")
        _zero, offset = indices
        cast = self._new_id()
        self.declarations.append(
            Instruction(Op.SPEC_CONSTANT_OP, (result_type, cast, Op.BITCAST, base))
        )
        return result_type, result, operation, cast, offset

    def _with_element_pointer(self, operands: Operands, position: int) -> Operands:
        """Cast the pointer operand of a vector load or store to a pointer to one element.

        For `vload4(0, array)` on a local or constant array, the back end wrongly passes a
        pointer to the whole array. `position` says which operand is the pointer.
        """
        element_type = self._element_type(operands)
        pointer = operands[position]
        storage, pointee_type = self.types[self.type_of[pointer]].operands
        if pointee_type == element_type:
            return operands
        pointer_type = self._type_id(Op.TYPE_POINTER, storage, element_type)
        cast = self._new_id()
        self.functions.append(Instruction(Op.BITCAST, (pointer_type, cast, pointer)))
        return (*operands[:position], cast, *operands[position + 1 :])

    def _element_type(self, operands: Operands) -> int:
        """Return the type of the elements in memory that a vector load or store accesses."""
        function = operands[_FUNCTION_POSITION]
        if function == _VLOADN:
            vector_type = operands[0]
        elif function == _VSTOREN:
            vector_type = self.type_of[operands[_STORED_VALUE_POSITION]]
        else:
            return self._type_id(Op.TYPE_FLOAT, 16)
        element_type, _count = self.types[vector_type].operands
        return element_type

    def _type_id(self, opcode: Op, *operands: int) -> int:
        """Return the id of a type, and declare the type if the module does not have it."""
        wanted = Instruction(opcode, operands)
        for type_id, declared in self.types.items():
            if declared == wanted:
                return type_id
        type_id = self._new_id()
        self.types[type_id] = wanted
        self.declarations.append(Instruction(opcode, (type_id, *operands)))
        if opcode == Op.TYPE_FLOAT:  # `half` is the only such type that we add
            capability = Instruction(Op.CAPABILITY, (_FLOAT16_BUFFER_CAPABILITY,))
            self.declarations.insert(0, capability)
        return type_id

    def _new_id(self) -> int:
        new_id = self.header[_ID_BOUND_POSITION]
        self.header[_ID_BOUND_POSITION] += 1
        return new_id
