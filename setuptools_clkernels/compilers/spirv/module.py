"""Splits a SPIR-V module into instructions, and joins instructions into a module.

A module is a sequence of 32-bit words: a header, and then the instructions. The first word
of an instruction holds its length and its opcode, and the other words are its operands.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

WRAP_EXTENSION = "SPV_KHR_no_integer_wrap_decoration"
ALIGNMENT_DECORATION = 44

_WORD_BYTES = 4
_HEADER_WORDS = 5
_OPCODE_BITS = 16  # the low half of an instruction's first word

Operands = tuple[int, ...]


class Op(IntEnum):
    """The SPIR-V opcodes that we read or write."""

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
    """One SPIR-V instruction. Its result type and result id count as operands."""

    opcode: int
    operands: Operands


def header(module: bytes) -> list[int]:
    """Return the words of a module's header."""
    return list(_to_words(module[: _HEADER_WORDS * _WORD_BYTES]))


def instructions(module: bytes) -> Iterator[Instruction]:
    """Yield the instructions of a module in order."""
    words = _to_words(module)
    position = _HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << _OPCODE_BITS)
        yield Instruction(opcode, words[position + 1 : position + length])
        position += max(length, 1)  # a damaged length of 0 must not cause an endless loop


def assemble(header_words: Sequence[int], body: Iterable[Instruction]) -> bytes:
    """Make a module from a header and instructions."""
    words = list(header_words)
    for opcode, operands in body:
        length = 1 + len(operands)
        words.append(length << _OPCODE_BITS | opcode)
        words.extend(operands)
    return _to_bytes(words)


def decode_string(words: Sequence[int]) -> str:
    """Return the NUL-terminated string with which these operands begin."""
    return _to_bytes(words).partition(b"\0")[0].decode()


def encode_string(string: str) -> Operands:
    """Encode an ASCII string as operands, padded with at least one NUL."""
    word_count = len(string) // _WORD_BYTES + 1
    return _to_words(string.encode().ljust(word_count * _WORD_BYTES, b"\0"))


def _to_words(data: bytes) -> Operands:
    return struct.unpack_from(f"<{len(data) // _WORD_BYTES}I", data)


def _to_bytes(words: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)
