"""Takes a SPIR-V module apart into instructions, and puts it together again."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

WRAP_EXTENSION = "SPV_KHR_no_integer_wrap_decoration"
ALIGNMENT = 44  # a decoration
_HEADER_WORDS = 5


class Op(IntEnum):
    NAME = 5
    EXTENSION = 10
    EXT_INST = 12
    ENTRY_POINT = 15
    CAPABILITY = 17
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_IMAGE = 25
    TYPE_ARRAY = 28
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    CONSTANT = 43
    CONSTANT_NULL = 46
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_CALL = 57
    VARIABLE = 59
    IN_BOUNDS_PTR_ACCESS_CHAIN = 70
    DECORATE = 71
    IMAGE_QUERY_FORMAT = 101
    BITCAST = 124
    I_ADD = 128
    LABEL = 248
    BRANCH = 249
    BRANCH_CONDITIONAL = 250
    LOOP_CONTROL_INTEL = 5887


class Instruction(NamedTuple):
    opcode: int
    operands: tuple[int, ...]


def header(module: bytes) -> list[int]:
    return list(struct.unpack_from(f"<{_HEADER_WORDS}I", module))


def instructions(module: bytes) -> Iterator[Instruction]:
    words, position = struct.unpack_from(f"<{len(module) // 4}I", module), _HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        yield Instruction(opcode, words[position + 1 : position + length])
        position += max(length, 1)


def assemble(head: Sequence[int], body: Iterable[Instruction]) -> bytes:
    words = list(head)
    for opcode, operands in body:
        words += ((len(operands) + 1) << 16 | opcode, *operands)
    return struct.pack(f"<{len(words)}I", *words)


def text(words: Sequence[int]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()


def words_of(string: str) -> tuple[int, ...]:
    """Encode a string as the operands of an instruction. It ends with at least one NUL."""
    count = len(string) // 4 + 1
    return struct.unpack(f"<{count}I", string.encode().ljust(4 * count, b"\0"))
