"""Finds floating-point operations whose results could change when a macro is a late define.

In a source build the macro is a literal, so the compiler may compute with it in advance. A
compiler divides exactly and never fuses a product with a sum, but a GPU differs in both. For
example, `ceil(N / 7.0f)` is 3 if N is the literal 21, and can be 4 if N is a late define.

Once a compiler has the macro's value, it also resolves branches and unrolls loops, and so
learns many other values. We therefore do not track what follows from the late define.
Instead, there is one rule for each kernel that reads a late define. An operation that rounds
may use only run-time data, which no compiler can know, and literals, which every compiler
knows.

The check reads LLVM IR in which calls are inlined and nothing is folded. That IR is never
shipped.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum

from .calls import BITS
from .instructions import (
    Instruction,
    function_definitions,
    instructions_of,
    internal_function_names,
    source_line,
)

# The LLVM passes that must have run on the IR.
PASSES = "function(sroa),always-inline,function(sroa,scalarizer,early-cse<memssa>)"

# These options let a compiler regroup sums and products, or flush small results to zero.
_LOOSE_ARITHMETIC_FLAG = re.compile(r"-cl-(.*math|denorms-are-zero|no-signed-zeros)")

_REAL_TYPE = re.compile(r"\b(?:half|float|double)\b")
_BUFFER_OR_LOCAL_POINTER = re.compile(r"ptr addrspace\((?:1\) %|3\))")
_LOAD = re.compile(r"v?load|read_image")
# A store, or the address of a global variable, whose initial value a compiler knows.
_FILLS_MEMORY = re.compile(r"^(?:v?store|atom|mem(?:cpy|set)|async)|addrspace\(1\) @")
_REAL_COMPARISON = re.compile(r"fcmp|is[a-z]+")
_REAL_EQUALITY_TEST = re.compile(r"^[ou](eq|ne) |is(not)?equal")

_SCALINGS = ("fmul", "fdiv", "sqrt")
_SUMS = ("fadd", "fsub", "fma")
_ARITHMETIC = (*_SCALINGS, *_SUMS)
# These operations return one of their operands, at most with another type or sign.
_COPY = re.compile(
    r"phi|select|store|freeze|fneg|fabs|f?(min|max)|bitcast|fpext|fptrunc|[su]itofp"
    r"|convert_(half|float|double)\w*|shufflevector|(insert|extract)(element|value)"
)
# These functions have exactly one correct result, and contain no product that could be fused.
_EXACT_FUNCTION = re.compile(
    r"convert_\w+|as_\w+|v(load|store)\w*|is[a-z]+|fabs|f?(min|max)(num)?|clamp|floor|ceil"
    r"|trunc|rint|round|copysign|sign(bit)?|step|(bit)?select|shuffle2?|fma|printf"
    r"|(read|write)_image\w+|atom\w+|work_group_broadcast"
)


class _Known(IntEnum):
    """The most that a compiler could know about a value. A higher level is more dangerous."""

    NOTHING = 0
    ZERO = 1  # it could know that the value is 0, as for the sum of an empty loop
    ZERO_OR_ONE = 2  # it could know that the value is 0, or that it is 1
    VALUE = 3  # it could know the value, whatever that is
    # The value could be a product of known reals. A compiler rounds that product, but a GPU
    # may fuse it with a sum without rounding.
    PRODUCT = 4


_KNOWN_BY_LITERAL = {"0.000000e+00": _Known.ZERO, "1.000000e+00": _Known.ZERO_OR_ONE}


def early_use(module: str, flags: Sequence[str]) -> str | None:
    """Find an operation that a source build may compute in advance, with a different result.

    Return a message with the operation's file and line, or None if there is no such
    operation. `module` is IR on which PASSES have run, and `flags` are the build options.
    """
    is_loose = any(_LOOSE_ARITHMETIC_FLAG.match(flag) for flag in flags)
    # Only recursive functions are left after inlining, and we cannot follow their calls.
    recursive = internal_function_names(module)
    for function in function_definitions(module):
        instructions = instructions_of(function)
        reads_late_define = BITS in function
        known = _knowledge(instructions) if reads_late_define else {}
        for instruction in instructions:
            most = _most(known.get(name, _Known.NOTHING) for name in instruction.operands)
            if instruction.operation in recursive or _may_differ(
                instruction, most, is_loose
            ):
                place = source_line(module, function, instruction) or "the program"
                return (
                    f"{place}: a source build may do this arithmetic in advance, "
                    "and get a slightly different result"
                )
    return None


def _most(levels: Iterable[_Known]) -> _Known:
    return max(levels, default=_Known.NOTHING)


def _known_of_literals(instruction: Instruction) -> _Known:
    """Return the highest level of knowledge among an instruction's literal operands."""
    return _most(_KNOWN_BY_LITERAL.get(text, _Known.VALUE) for text in instruction.literals)


def _may_differ(instruction: Instruction, most: _Known, is_loose: bool) -> bool:
    """Tell whether a compiler and a GPU could get different results for an instruction.

    `most` is the highest level of knowledge among the operands that are not literals.
    `is_loose` says that the build options allow a compiler to regroup arithmetic.
    """
    operation = instruction.operation
    if is_loose and operation in _ARITHMETIC:
        return most > _Known.NOTHING
    if operation in ("fadd", "fsub"):
        return most == _Known.PRODUCT
    if operation in ("fdiv", "sqrt"):
        return not _scales_exactly(instruction, most)
    is_inexact_call = instruction.is_call and not _EXACT_FUNCTION.fullmatch(operation)
    return is_inexact_call and _has_real_type(instruction) and most > _Known.NOTHING


def _scales_exactly(instruction: Instruction, most: _Known) -> bool:
    """Tell whether a product, quotient or root needs no rounding whenever a compiler knows it.

    That is so if its operands are known only when they are 0, or only when they are 0 or 1.
    """
    if most <= _Known.ZERO:
        return True
    return max(most, _known_of_literals(instruction)) == _Known.ZERO_OR_ONE


def _has_real_type(instruction: Instruction) -> bool:
    return bool(_REAL_TYPE.search(instruction.text))


def _knowledge(instructions: Sequence[Instruction]) -> dict[str, _Known]:
    """Work out the most that a compiler could know about each value in one function.

    The keys are the names of values and of blocks. A block's entry is about the contents of
    memory at the start of that block.
    """
    known: dict[str, _Known] = defaultdict(lambda: _Known.NOTHING)
    # Knowledge also flows backwards and around loops, so repeat until nothing changes.
    previous = None
    while known != previous:
        previous = dict(known)
        _propagate_once(instructions, known)
    return known


def _propagate_once(instructions: Sequence[Instruction], known: dict[str, _Known]) -> None:
    """Go through a function once, and raise the levels in `known` as each instruction allows."""

    def learn(names: Sequence[str], level: _Known) -> None:
        for name in names:
            known[name] = max(known[name], level)

    block = ""
    memory = _Known.NOTHING
    for instruction in instructions:
        if instruction.block != block:
            block = instruction.block
            memory = known[block]
        operands = [known[name] for name in instruction.operands]
        result = _known_of_result(instruction, operands, memory)
        if _FILLS_MEMORY.search(f"{instruction.operation} {instruction.text}"):
            memory = max(memory, result, _known_of_literals(instruction))
        if instruction.result:
            learn([instruction.result], result)
        revealed = _revealed_of_operands(instruction, operands, known[instruction.result])
        learn(instruction.operands, revealed)
        learn(instruction.branch_targets, memory)


def _known_of_result(
    instruction: Instruction, operands: Sequence[_Known], memory: _Known
) -> _Known:
    """Return the most that a compiler could know about the value an instruction makes or stores.

    `operands` and `memory` say what it could know about the operands and about memory.
    """
    operation = instruction.operation
    if _LOAD.match(operation):
        return memory if _BUFFER_OR_LOCAL_POINTER.search(instruction.text) else _Known.VALUE
    # An instruction that has only literal operands is fully known.
    most = max(operands, default=_Known.VALUE)
    if operation == "get_global_id" or (instruction.is_call and most == _Known.NOTHING):
        return _Known.NOTHING
    if _COPY.fullmatch(operation):
        return max([_known_of_literals(instruction), *operands])
    if operation in _ARITHMETIC and _Known.NOTHING in operands:
        return _Known.NOTHING
    if operation in _SCALINGS:
        return most if _scales_exactly(instruction, most) else _Known.PRODUCT
    if operation in _SUMS and max(most, _known_of_literals(instruction)) == _Known.ZERO:
        return _Known.ZERO
    # A comparison has only two possible results, and inside a branch a compiler knows which.
    if operation == "fcmp" or most > _Known.NOTHING:
        return _Known.VALUE
    return _Known.NOTHING


def _revealed_of_operands(
    instruction: Instruction, operands: Sequence[_Known], result: _Known
) -> _Known:
    """Return the most that a compiler could learn about an instruction's operands from it.

    For example, inside `if (x == 21)` a compiler knows the value of x.
    """
    operation = instruction.operation
    if operation in ("icmp", "switch"):
        return _Known.VALUE
    if _REAL_EQUALITY_TEST.search(instruction.text):
        return max([_known_of_literals(instruction), *operands])
    if _REAL_COMPARISON.fullmatch(operation):
        # An upper and a lower bound together may leave only one possible value.
        return _Known.VALUE if _most(operands) >= _Known.VALUE else _Known.NOTHING
    can_be_undone = _COPY.fullmatch(operation) or not _has_real_type(instruction)
    if can_be_undone and result >= _Known.VALUE:
        return _Known.VALUE
    return _Known.NOTHING
