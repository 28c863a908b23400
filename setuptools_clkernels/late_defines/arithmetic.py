"""Finds floating-point arithmetic that a source build could do in advance on a late define.

A compiler divides exactly and fuses nothing, and a GPU does neither: `ceil(N / 7.0f)` is
3 for the literal 21, and can be 4 for a late define. This reads optimised IR in which the
values are open, so its answer holds for all of them. That IR is never shipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..symbols import demangle
from .calls import BITS

# These let a compiler regroup sums and products, or flush them.
_LOOSE_ARITHMETIC = re.compile(r"-cl-(.*math|denorms-are-zero|no-signed-zeros)")
_LINE = re.compile(r"^  (?:(%\S+) = )?(?:tail )?(\w+) (.*(?:\n    .*)*)", re.MULTILINE)
_BRANCH = re.compile(r"^  (br|switch) (i\d+) (%\S+),", re.MULTILINE)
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
    LATE_PRODUCT = 4  # of reals, which it rounds, where the GPU may fuse it with a sum


class _Instruction(NamedTuple):
    result: str
    opcode: str
    text: str
    operands: list[str]

    @property
    def callee(self) -> str:
        symbol = re.search(r"@(?:llvm\.)?(\w+)[\w.]*\(", self.text)
        return demangle(symbol[1]) if symbol else "asm"


def front_end_arguments(flags: Sequence[str]) -> list[str]:
    own = [flag for flag in flags if flag == "-cl-single-precision-constant"]
    return ["-O1", "-ffp-contract=off", "-gline-tables-only", *own]


def early_use(module: str, flags: Sequence[str]) -> str | None:
    """The line of an operation whose bits could be other ones, and what is wrong with it.

    `module` was optimised after `with_branches_hidden`, and `flags` are the program's.
    """
    is_strict = not any(map(_LOOSE_ARITHMETIC.match, flags))
    for function in re.findall(r"(?ms)^define .*?^}", module):
        instructions = list(_instructions(function))
        known = _knowledge(instructions, "!reqd_work_group_size" in function)
        for instruction in instructions:
            most = max((known.get(name, 0) for name in instruction.operands), default=0)
            if most >= _tolerance(instruction, is_strict):
                place = _place(module, function[function.index(instruction.text) :])
                return f"{place}: a source build may do this arithmetic in advance, to other bits"
    return None


def with_branches_hidden(module: str) -> str:
    """Unoptimised IR, made so that optimising it lays bare how values flow, and no more.

    From `if (N == 21)`, LLVM would learn a value, and itself do what is asked about.
    """

    def hidden(branch: re.Match[str]) -> str:
        (opcode, kind, value), name = branch.groups(), f"%__clkernels.{branch.start()}"
        call = f"call {kind} @__clkernels_hide_{kind}({kind} {value})"
        return f"  {name} = {call}\n  {opcode} {kind} {name},"

    module = _BRANCH.sub(hidden, module)
    for kind in ("i1", "i32", "i64"):
        module += f"declare {kind} @__clkernels_hide_{kind}({kind}) memory(none) nounwind\n"
    return module


def _instructions(function: str) -> Iterator[_Instruction]:
    lines = _LINE.findall(function)
    values = {*_NAME.findall(function.partition("\n")[0]), *(line[0] for line in lines)}
    for result, opcode, text in lines:
        operands = [n for n in _NAME.findall(text) if n in values and "%struct." not in n]
        yield _Instruction(result, opcode, text, operands)


def _tolerance(instruction: _Instruction, is_strict: bool) -> int:
    """The least knowledge of an operand from which on the result may differ."""
    if instruction.opcode in ("fadd", "fsub", "fmul"):
        is_sum = instruction.opcode != "fmul"
        return _Known.LATE_PRODUCT + (not is_sum) if is_strict else _Known.LATE
    is_inexact_call = (
        instruction.opcode == "call"
        and _REAL.search(instruction.text)
        and not _EXACT_CALL.fullmatch(instruction.callee)
    )
    is_inexact = is_inexact_call or instruction.opcode == "fdiv"
    return _Known.LATE if is_inexact else len(_Known)


def _knowledge(instructions: list[_Instruction], has_fixed_size: bool) -> dict[str, int]:
    known: dict[str, int] = {_MEMORY: _Known.CONSTANT, _CONTROL: _Known.CONSTANT}
    before: dict[str, int] = {}
    while known != before:
        before = dict(known)
        for instruction in instructions:
            name, level = _learn(instruction, known, has_fixed_size)
            known[name] = max(level, known.get(name, 0))
    return known


def _learn(
    instruction: _Instruction, known: dict[str, int], has_fixed_size: bool
) -> tuple[str, int]:
    """The value that an instruction sets, and the most that may be known of it."""
    result, opcode, text, operands = instruction
    levels = [known.get(name, 0) for name in operands]
    most, is_all_known = max(levels, default=_Known.CONSTANT), all(levels)
    if BITS in text:
        return result, _Known.LATE
    if opcode in ("br", "switch"):
        return _CONTROL, min(most, _Known.LATE)
    if opcode == "store" or (opcode == "call" and not result):
        return _MEMORY, most
    if opcode == "phi":
        # With the values, a loop may be unrolled or a branch chosen.
        literals = set(re.findall(r"\[ ([^%][^,]*),", text))
        if _Known.CONSTANT in levels or literals - {"0", "0.000000e+00", "zeroinitializer"}:
            return result, max(most, known[_CONTROL])
        return result, max(most, min(known[_CONTROL], _Known.LATE_ZERO) if literals else 0)
    if opcode in _CHOICES or (opcode in _ABSORBING and most >= _Known.LATE):
        return result, most
    if most == _Known.LATE_ZERO and opcode in _LEAVES_ZERO and "sqrt" not in text:
        most = _Known.LATE
    if opcode in ("load", "call"):
        is_query = opcode == "call" and (
            _RUN_TIME_CALL.match(instruction.callee)
            or ("local_size" in instruction.callee and not has_fixed_size)
        )
        is_all_known &= not is_query and "addrspace(3)" not in text
        most = max(most, known[_MEMORY], known[_CONTROL]) if "ptr" in text else most
    if opcode == "fmul" and most >= _Known.LATE:
        most = _Known.LATE_PRODUCT
    return result, most if is_all_known else 0


def _place(module: str, instructions: str) -> str:
    """Of the first that has debugging information, which one taken out of a loop lacks."""
    nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", module))

    def field(node: str, name: str) -> str:
        return "".join(re.findall(rf'\b{name}:? "?([^,)"\n]+)', node)[:1])

    location = nodes.get(field(instructions, "dbg"), "")
    file = nodes.get(field(nodes.get(field(location, "scope"), ""), "file"), "")
    return f"{field(file, 'filename')}:{field(location, 'line')}" if file else "the program"
