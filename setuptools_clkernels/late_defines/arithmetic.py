"""Finds floating-point arithmetic that a source build could do in advance on a late define.

A compiler divides exactly and fuses nothing, and a GPU does neither: `ceil(N / 7.0f)` is
3 for the literal 21, and can be 4 for a late define. This reads the program as it was
written: LLVM has inlined its calls and put its variables into registers, and has folded
nothing that depends on a late define. That IR is never shipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..symbols import demangle
from .calls import BITS

PASSES = "always-inline,function(sroa,early-cse<memssa>)"
# These let a compiler regroup sums and products, or flush them.
_LOOSE_ARITHMETIC = re.compile(r"-cl-(.*math|denorms-are-zero|no-signed-zeros)")
_LINE = re.compile(r"^  (?:(%\S+) = )?(?:tail )?(\w+) (.*(?:\n    .*)*)", re.MULTILINE)
_NAME = re.compile(r'%(?:[\w.$-]+|"[^"]*")')
_REAL = re.compile(r"\b(?:half|float|double)\b")
_RUN_TIME_CALL = re.compile(r"get_(?!(?:enqueued_)?local_size)|atom|work_group_|sub_group_")
# One right answer each, and no product that could be fused.
_EXACT_CALL = re.compile(
    r"convert_\w+|as_\w+|v(load|store)\w*|is[a-z]+|fabs|f?(min|max)(num)?|clamp|floor|ceil"
    r"|trunc|rint|round|copysign|sign(bit)?|step|(bit)?select|shuffle2?|fma|printf"
    r"|(read|write)_image\w+|atom\w+|work_group_broadcast"
)
# One operand can decide these, as in `i * N` for 0 and `i % N` for 1.
_ABSORBING = ("mul", "and", "udiv", "sdiv", "urem", "srem", "lshr", "ashr", "shl")
_CHOICES = ("select", "insertelement", "shufflevector", "insertvalue")
_LEAVES_ZERO = ("add", "sub", "or", "xor", "fadd", "fsub", "getelementptr", "call")
_MEMORY, _CONTROL = "private memory", "control flow"


class _Known(IntEnum):
    """What a source build may know of a value while it compiles."""

    NOTHING = 0
    CONSTANT = 1  # without the late defines
    LATE_ZERO = 2  # a sum's start, if its loop is empty; arithmetic on 0 is exact
    LATE = 3


class _Instruction(NamedTuple):
    result: str
    opcode: str
    text: str
    operands: list[str]
    callee: str


def early_use(module: str, flags: Sequence[str]) -> str | None:
    """Name the line of an operation whose bits could be other ones, if there is any.

    `module` has been through PASSES, and `flags` are the program's.
    """
    is_loose = any(map(_LOOSE_ARITHMETIC.match, flags))
    for function in re.findall(r"(?ms)^define .*?^}", module):
        instructions = list(_instructions(function))
        known = _knowledge(instructions, "!reqd_work_group_size" in function)
        for result, opcode, text, operands, callee in instructions:
            rounds = opcode == "fdiv" or (is_loose and opcode in ("fadd", "fsub", "fmul"))
            rounds |= bool(
                callee and _REAL.search(text) and not _EXACT_CALL.fullmatch(callee)
            )
            # A product that is known in advance is rounded, where the GPU may fuse it.
            watched = operands if rounds else [result] if opcode == "fmul" else []
            if any(known.get(name) == _Known.LATE for name in watched):
                place = _place(module, function[function.index(text) :])
                return f"{place}: a source build may do this arithmetic in advance, to other bits"
    return None


def _instructions(function: str) -> Iterator[_Instruction]:
    lines = _LINE.findall(function)
    values = {*_NAME.findall(function.partition("\n")[0]), *(line[0] for line in lines)}
    for result, opcode, text in lines:
        operands = [n for n in _NAME.findall(text) if n in values and "%struct." not in n]
        symbol = re.search(r"@(?:llvm\.)?(\w+)[\w.]*\(", text)
        callee = "" if opcode != "call" else demangle(symbol[1]) if symbol else "asm"
        yield _Instruction(result, opcode, text, operands, callee)


def _knowledge(instructions: list[_Instruction], has_fixed_size: bool) -> dict[str, int]:
    known: dict[str, int] = {_MEMORY: _Known.CONSTANT, _CONTROL: _Known.CONSTANT}
    before: dict[str, int] = {}
    while known != before:
        before = dict(known)
        for instruction in instructions:
            name, level = _learn(instruction, known, has_fixed_size)
            known[name] = max(level, known.get(name, 0))
        known |= dict.fromkeys(_compared(instructions, known), _Known.LATE)
    return known


def _compared(instructions: list[_Instruction], known: dict[str, int]) -> set[str]:
    """Find what a comparison with a late value may reveal, as `i - N == 0` reveals `i`."""
    mixed = {name for name, level in known.items() if level == _Known.LATE}
    computed = [i for i in instructions if i.opcode != "load" and not _REAL.search(i.text)]
    for instruction in computed:
        if not mixed.isdisjoint(instruction.operands):
            mixed.add(instruction.result)
    tests = (i.operands for i in instructions if i.opcode in ("icmp", "fcmp", "switch"))
    compared = {
        name for operands in tests if not mixed.isdisjoint(operands) for name in operands
    }
    for instruction in reversed(computed):
        if instruction.result in compared:
            compared.update(instruction.operands)
    return compared


def _learn(
    instruction: _Instruction, known: dict[str, int], has_fixed_size: bool
) -> tuple[str, int]:
    """Return the value that an instruction sets, and the most that may be known of it."""
    result, opcode, text, operands, callee = instruction
    levels = [known.get(name, 0) for name in operands]
    most, is_all_known = max(levels, default=_Known.CONSTANT), all(levels)
    if BITS in text:
        return result, _Known.LATE
    if opcode in ("br", "switch"):
        return _CONTROL, most
    if opcode == "store" or (opcode == "call" and not result):
        return _MEMORY, most
    if opcode == "phi":
        # With the values, a loop may be unrolled or a branch chosen.
        literals = set(re.findall(r"\[ ([^%][^,]*),", text))
        if _Known.CONSTANT in levels or literals - {"0", "0.000000e+00", "zeroinitializer"}:
            return result, max(most, known[_CONTROL])
        return result, max(most, min(known[_CONTROL], _Known.LATE_ZERO) if literals else 0)
    if opcode in _CHOICES or (opcode in _ABSORBING and most == _Known.LATE):
        return result, most
    if most == _Known.LATE_ZERO and opcode in _LEAVES_ZERO and "sqrt" not in text:
        most = _Known.LATE
    if opcode in ("load", "call"):
        is_query = _RUN_TIME_CALL.match(callee) or (
            "local_size" in callee and not has_fixed_size
        )
        is_all_known &= not is_query and "addrspace(3)" not in text
        most = max(most, known[_MEMORY], known[_CONTROL]) if "ptr" in text else most
    return result, most if is_all_known else 0


def _place(module: str, instructions: str) -> str:
    """Return the file and line of the first of `instructions` that has them."""
    nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", module))

    def field(node: str, name: str) -> str:
        return "".join(re.findall(rf'\b{name}:? "?([^,)"\n]+)', node)[:1])

    location = nodes.get(field(instructions, "dbg"), "")
    file = nodes.get(field(nodes.get(field(location, "scope"), ""), "file"), "")
    return f"{field(file, 'filename')}:{field(location, 'line')}" if file else "the program"
