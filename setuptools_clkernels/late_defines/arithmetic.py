"""Finds floating-point arithmetic that a source build could do in advance on a late define.

A compiler divides exactly and fuses nothing, and a GPU does neither: `ceil(N / 7.0f)` is
3 for the literal 21, and can be 4 for a late define. This reads the program as it was
written: LLVM has inlined its calls and put each lane of its variables into a register, and
has folded nothing that depends on a late define. That IR is never shipped.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..symbols import closure, demangle
from .calls import BITS

PASSES = "function(sroa),always-inline,function(sroa,scalarizer,early-cse<memssa>)"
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
_MEMORY = "private memory"


class _Known(IntEnum):
    """What a source build may know of a value while it compiles."""

    NOTHING = 0
    ONE_OF = 1  # several values, some of them constants, chosen at run time
    CONSTANT = 2  # without the late defines
    LATE_ZERO = 3  # a sum's start, if its loop is empty; arithmetic on 0 is exact
    LATE = 4
    LATE_PRODUCT = 5  # of reals, which it rounds, where the GPU may fuse it with a sum


class _Instruction(NamedTuple):
    result: str
    opcode: str
    text: str
    operands: list[str]
    callee: str
    block: str


def early_use(module: str, flags: Sequence[str]) -> str | None:
    """Name the line of an operation whose bits could be other ones, if there is any.

    `module` has been through PASSES, and `flags` are the program's.
    """
    is_loose = any(map(_LOOSE_ARITHMETIC.match, flags))
    for function in re.findall(r"(?ms)^define .*?^}", module):
        instructions = list(_instructions(function))
        known = _knowledge(instructions, "!reqd_work_group_size" in function)
        for _, opcode, text, operands, callee, _ in instructions:
            rounds = opcode == "fdiv" or (is_loose and opcode in ("fadd", "fsub", "fmul"))
            rounds |= bool(
                callee and _REAL.search(text) and not _EXACT_CALL.fullmatch(callee)
            )
            most = max((known.get(name, 0) for name in operands), default=0)
            is_fused = opcode in ("fadd", "fsub") and most == _Known.LATE_PRODUCT
            if is_fused or (rounds and most >= _Known.LATE):
                place = _place(module, function[function.index(text) :])
                return f"{place}: a source build may do this arithmetic in advance, to other bits"
    return None


def _instructions(function: str) -> Iterator[_Instruction]:
    results = (line[0] for line in _LINE.findall(function))
    values = {*_NAME.findall(function.partition("\n")[0]), *results}
    for block in function.split("\n\n"):
        for result, opcode, text in _LINE.findall(block):
            operands = [
                n for n in _NAME.findall(text) if n in values and "%struct." not in n
            ]
            symbol = re.search(r"@(?:llvm\.)?(\w+)[\w.]*\(", text)
            callee = "" if opcode != "call" else demangle(symbol[1]) if symbol else "asm"
            yield _Instruction(
                result, opcode, text, operands, callee, block.partition(":")[0]
            )


def _knowledge(instructions: list[_Instruction], has_fixed_size: bool) -> dict[str, int]:
    """Work out the most that may be known of each value."""
    revealed: set[str] = set()  # values, and blocks whose choices a late branch may decide
    while True:
        known: dict[str, int] = dict.fromkeys(revealed, _Known.LATE)
        known[_MEMORY] = _Known.CONSTANT
        before: dict[str, int] = {}
        while known != before:
            before = dict(known)
            for instruction in instructions:
                name, level = _learn(instruction, known, has_fixed_size)
                known[name] = max(level, known.get(name, 0))
        late = {name for name, level in known.items() if level >= _Known.LATE}
        more = _compared(instructions, late) | _decided(instructions, late)
        if more <= revealed:
            return known
        revealed |= more


def _decided(instructions: list[_Instruction], late: set[str]) -> set[str]:
    """Find the blocks that a late branch leads to in two ways, or in each turn of a loop."""
    branches = [i for i in instructions if i.opcode in ("br", "switch")]
    successors = {i.block: set(re.findall(r"label %([\w.$-]+)", i.text)) for i in branches}
    decided: set[str] = set()
    for branch in (i for i in branches if not late.isdisjoint(i.operands)):
        ways = Counter(
            block for s in successors[branch.block] for block in closure([s], successors)
        )
        decided.update(block for block in ways if ways[block] > 1 or branch.block in ways)
    return decided


def _compared(instructions: list[_Instruction], late: set[str]) -> set[str]:
    """Find what a comparison with a late value may reveal, as `i - N == 0` reveals `i`."""
    mixed = set(late)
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
    result, opcode, text, operands, callee, block = instruction
    levels = [known.get(name, 0) for name in operands]
    most, is_all_known = max(levels, default=_Known.CONSTANT), all(levels)
    if BITS in text:
        return result, _Known.LATE
    if not result:  # a store, or a branch, which decides about stores
        return _MEMORY, most
    if opcode == "phi":
        literals = set(re.findall(r"\[ ([^%][^,]*),", text))
        is_zero = literals <= {"0", "0.000000e+00"} and _Known.CONSTANT not in levels
        if block in known and not is_zero:
            return result, max(most, _Known.LATE)
        if block in known:
            return result, max(most, _Known.LATE_ZERO if literals else 0)
        # At the first pass, a loop's counter has an operand that is yet to come.
        start = _Known.ONE_OF if known.keys() >= set(operands) else _Known.CONSTANT
        return result, max(max(levels, default=0), start if literals else 0)
    if opcode == "select" and len(operands) < 3:
        most = max(most, _Known.ONE_OF)
    if opcode in _CHOICES or (opcode in _ABSORBING and most >= _Known.LATE):
        return result, most
    if most == _Known.LATE_ZERO and opcode in _LEAVES_ZERO and "sqrt" not in text:
        most = _Known.LATE
    if opcode in ("load", "call"):
        is_query = _RUN_TIME_CALL.match(callee) or (
            "local_size" in callee and not has_fixed_size
        )
        is_all_known &= not is_query and "addrspace(3)" not in text
        most = max(most, known.get(_MEMORY, 0)) if "ptr" in text else most
    if opcode == "fmul" and most >= _Known.LATE:
        most = _Known.LATE_PRODUCT
    return result, most if is_all_known else 0


def _place(module: str, instructions: str) -> str:
    """Return the file and line of the first of `instructions` that has them."""
    nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", module))

    def field(node: str, name: str) -> str:
        return "".join(re.findall(rf'\b{name}:? "?([^,)"\n]+)', node)[:1])

    location = nodes.get(field(instructions, "dbg"), "")
    file = nodes.get(field(nodes.get(field(location, "scope"), ""), "file"), "")
    return f"{field(file, 'filename')}:{field(location, 'line')}" if file else "the program"
