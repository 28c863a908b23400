"""Reads instructions and their source lines from textual LLVM IR, for `arithmetic`."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..symbols import demangle

_FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
_INTERNAL_FUNCTION_NAME = re.compile(r"^define internal .*?@(\w+)", re.MULTILINE)
# The groups are the result, the opcode and the rest, which for a `switch` has several lines.
_INSTRUCTION = re.compile(
    r"^  (?:(%\S+) = )?(?:tail )?(\w+) (.*(?:\n    .*)*)", re.MULTILINE
)
_CALLEE = re.compile(r"@(?:llvm\.)?(\w+)(?:\.[\w.]*)?\(")
# Operands that do not count as numbers. Each match is replaced with the pattern's group.
_NOT_A_NUMBER = re.compile(
    r"\b(?:ptr|label)\b[^,%]*%[\w.$-]+"  # a pointer, or the target of a branch
    r"|, %\S+ \]"  # a block in a phi
    r"|(?<=element )(.*), i\d+ \d+"  # a literal index into a vector
)
_VALUE_NAME = re.compile(r"%(?!struct\.|union\.)[\w.$-]+")
_LITERAL = re.compile(r"(?:[\[,]|half|float|double|i\d+) (-?\d[\w.+-]*)")
_BRANCH_TARGET = re.compile(r"label (%[\w.$-]+)")
_METADATA_NODE = re.compile(r"^(!\d+) = (.*)", re.MULTILINE)


class Instruction(NamedTuple):
    """One instruction of LLVM IR."""

    result: str  # the name of its result, or empty
    operation: str  # the opcode or, for a call, the name of the function
    is_call: bool
    text: str  # all that follows the opcode
    operands: list[str]  # the names of the numbers that it uses
    literals: list[str]  # the literal numbers that it uses
    block: str  # the name of the block that it is in
    branch_targets: list[str]  # the names of the blocks that it may jump to


def function_definitions(module: str) -> list[str]:
    """Return the text of each function that an IR module defines."""
    return _FUNCTION.findall(module)


def internal_function_names(module: str) -> set[str]:
    """Return the source names of the functions in an IR module that have internal linkage."""
    return {demangle(symbol) for symbol in _INTERNAL_FUNCTION_NAME.findall(module)}


def instructions_of(function: str) -> list[Instruction]:
    """Parse the instructions in the text of one function."""
    instructions = []
    for block in function.split("\n\n"):
        block_name = "%" + block.partition(":")[0]
        for result, opcode, text in _INSTRUCTION.findall(block):
            callee = _CALLEE.search(text)
            numbers = _NOT_A_NUMBER.sub(r"\1", f"{opcode} {text}")
            instruction = Instruction(
                result=result,
                operation=demangle(callee[1]) if callee else opcode,
                is_call=opcode == "call",
                text=text,
                operands=_VALUE_NAME.findall(numbers),
                literals=_LITERAL.findall(numbers),
                block=block_name,
                branch_targets=_BRANCH_TARGET.findall(text),
            )
            instructions.append(instruction)
    return instructions


def source_line(module: str, function: str, instruction: Instruction) -> str | None:
    """Return "file:line" for an instruction, from the module's debug information.

    If the instruction has no line, the next instruction that has one is used.
    """
    nodes = dict(_METADATA_NODE.findall(module))
    from_instruction_on = function[function.index(instruction.text) :]
    location = nodes.get(_field(from_instruction_on, "dbg"), "")
    scope = nodes.get(_field(location, "scope"), "")
    file = nodes.get(_field(scope, "file"), "")
    if not file:
        return None
    return f"{_field(file, 'filename')}:{_field(location, 'line')}"


def _field(text: str, name: str) -> str:
    """Return the first value of a metadata field, such as `line: 3` or `!dbg !7`, or ""."""
    field = re.search(rf'\b{name}:? "?([^,)"\n]+)', text)
    return field[1] if field else ""
