"""Finds floating-point arithmetic that a source build could do in advance on a late define.

A compiler divides exactly and fuses nothing, and a GPU does neither: `ceil(N / 7.0f)` is
3 for the literal 21, and can be 4 for a late define. Given the define's value, a compiler
also takes branches and unrolls loops, and so comes to know much else.

So this does not ask what follows from the define. In a kernel that reads one, whatever
rounds must work on data, which no compiler can know, and on literals, which all know.
It reads IR that has its calls inlined and nothing folded. That IR is never shipped.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..symbols import demangle
from .calls import BITS

PASSES = "function(sroa),always-inline,function(sroa,scalarizer,early-cse<memssa>)"
# These let a compiler regroup sums and products, or flush them.
_LOOSE_ARITHMETIC = re.compile(r"-cl-(.*math|denorms-are-zero|no-signed-zeros)")
_LINE = re.compile(r"^  (?:(%\S+) = )?(?:tail )?(\w+) (.*(?:\n    .*)*)", re.MULTILINE)
# Operands that are no numbers: a pointer, a block, and a lane's literal index.
_NO_NUMBER = re.compile(
    r"\b(?:ptr|label)\b[^,%]*%[\w.$-]+|, %\S+ \]|(?<=element )(.*), i\d+ \d+"
)
_NAME = re.compile(r"%(?!struct\.|union\.)[\w.$-]+")
_LITERAL = re.compile(r"(?:[\[,]|half|float|double|i\d+) (-?\d[\w.+-]*)")
_REAL = re.compile(r"\b(?:half|float|double)\b")
_BUFFER_OR_LOCAL = re.compile(r"ptr addrspace\((?:1\) %|3\))")
# A store, or the address of a global variable, whose first value a compiler knows.
_FILLS_MEMORY = re.compile(r"^(?:v?store|atom|mem(?:cpy|set)|async)|addrspace\(1\) @")

_SCALING, _SUMS = ("fmul", "fdiv", "sqrt"), ("fadd", "fsub", "fma")
# Each gives one of its operands, at most with another type or sign.
_COPY = re.compile(
    r"phi|select|store|freeze|fneg|fabs|f?(min|max)|bitcast|fpext|fptrunc|[su]itofp"
    r"|convert_(half|float|double)\w*|shufflevector|(insert|extract)(element|value)"
)
# One right answer each, and no product that could be fused.
_EXACT_CALL = re.compile(
    r"convert_\w+|as_\w+|v(load|store)\w*|is[a-z]+|fabs|f?(min|max)(num)?|clamp|floor|ceil"
    r"|trunc|rint|round|copysign|sign(bit)?|step|(bit)?select|shuffle2?|fma|printf"
    r"|(read|write)_image\w+|atom\w+|work_group_broadcast"
)


class _Known(IntEnum):
    """The most that a compiler could know of a value."""

    NOTHING = 0
    ZERO = 1  # that it is 0, as a sum is whose loop is empty
    ONE = 2  # that it is 0 or 1
    ALL = 3
    PRODUCT = 4  # of known reals, which it rounds, where the GPU may fuse it with a sum


class _Instruction(NamedTuple):
    result: str
    operation: str  # the opcode, or the function that it calls
    is_call: bool
    text: str
    operands: list[str]
    literal: int  # the most that is known of its literal operands
    block: str


def early_use(module: str, flags: Sequence[str]) -> str | None:
    """Name the line of an operation whose bits could be other ones, if there is any.

    `module` has been through PASSES, and `flags` are the program's.
    """
    is_loose = any(map(_LOOSE_ARITHMETIC.match, flags))
    recursive = set(map(demangle, re.findall(r"(?m)^define internal .*?@(\w+)", module)))
    for function in re.findall(r"(?ms)^define .*?^}", module):
        steps = list(_instructions(function))
        known = _knowledge(steps) if BITS in function else {}
        for step in steps:
            most = max((known.get(name, 0) for name in step.operands), default=0)
            if step.operation in recursive or _may_differ(step, most, is_loose):
                place = _place(module, function[function.index(step.text) :])
                return f"{place}: a source build may do this arithmetic in advance, to other bits"
    return None


def _may_differ(step: _Instruction, most: int, is_loose: bool) -> bool:
    """Tell whether an operation's bits may change if `most` is known of an operand."""
    if is_loose and step.operation in (*_SCALING, *_SUMS):
        return most > _Known.NOTHING
    if step.operation in ("fadd", "fsub"):
        return most == _Known.PRODUCT
    if step.operation in ("fdiv", "sqrt"):
        return not _scales_exactly(step, most)
    rounds = step.is_call and not _EXACT_CALL.fullmatch(step.operation)
    return rounds and bool(_REAL.search(step.text)) and most > _Known.NOTHING


def _scales_exactly(step: _Instruction, most: int) -> bool:
    """Tell whether a product, quotient or root can be known only where nothing rounds."""
    return most <= _Known.ZERO or max(most, step.literal) == _Known.ONE


def _instructions(function: str) -> Iterator[_Instruction]:
    levels = {"0.000000e+00": _Known.ZERO, "1.000000e+00": _Known.ONE}
    for block in function.split("\n\n"):
        label = f"%{block.partition(':')[0]}"
        for result, opcode, text in _LINE.findall(block):
            callee = re.search(r"@(?:llvm\.)?(\w+)[\w.]*\(", text)
            operation = demangle(callee[1]) if callee else opcode
            numbers = _NO_NUMBER.sub(r"\1", f"{opcode} {text}")
            operands, literals = _NAME.findall(numbers), _LITERAL.findall(numbers)
            literal = max((levels.get(n, _Known.ALL) for n in literals), default=0)
            is_call = opcode == "call"
            yield _Instruction(result, operation, is_call, text, operands, literal, label)


def _knowledge(steps: Sequence[_Instruction]) -> dict[str, int]:
    """Work out the most that could be known of each value, and of memory in each block."""
    known: dict[str, int] = defaultdict(int)

    def learn(names: Sequence[str], level: int) -> None:
        known.update({name: max(known[name], level) for name in names if name})

    before = None
    while known != before:
        before, block, memory = dict(known), "", 0
        for step in steps:
            if step.block != block:
                block, memory = step.block, known[step.block]
            levels = [known[name] for name in step.operands]
            level = _known_of_result(step, levels, memory)
            if _FILLS_MEMORY.search(f"{step.operation} {step.text}"):
                memory = max(memory, level, step.literal)
            learn([step.result], level)
            learn(step.operands, _revealed_of_operands(step, levels, known[step.result]))
            learn(re.findall(r"label (%[\w.$-]+)", step.text), memory)
    return known


def _known_of_result(step: _Instruction, levels: Sequence[int], memory: int) -> int:
    """Work out the most that could be known of what an instruction gives, or stores."""
    most = max(levels, default=_Known.ALL)
    if re.match(r"v?load|read_image", step.operation):
        return memory if _BUFFER_OR_LOCAL.search(step.text) else _Known.ALL
    if step.operation == "get_global_id" or (step.is_call and not most):
        return _Known.NOTHING
    if _COPY.fullmatch(step.operation):
        return max([step.literal, *levels])
    if step.operation in (*_SCALING, *_SUMS) and not all(levels):
        return _Known.NOTHING
    if step.operation in _SCALING:
        return most if _scales_exactly(step, most) else _Known.PRODUCT
    if step.operation in _SUMS and max(most, step.literal) == _Known.ZERO:
        return _Known.ZERO
    # The result of a test has two values, and a branch tells which.
    return _Known.ALL if most or step.operation == "fcmp" else _Known.NOTHING


def _revealed_of_operands(step: _Instruction, levels: Sequence[int], result: int) -> int:
    """Work out what an instruction could tell of its operands, as `x == 21` does of `x`."""
    if step.operation in ("icmp", "switch"):
        return _Known.ALL
    if re.search(r"^[ou](eq|ne) |is(not)?equal", step.text):
        return max([step.literal, *levels])
    if re.fullmatch(r"fcmp|is[a-z]+", step.operation):  # two bounds may leave one value
        return _Known.ALL if max(levels, default=0) >= _Known.ALL else _Known.NOTHING
    can_be_undone = _COPY.fullmatch(step.operation) or not _REAL.search(step.text)
    return _Known.ALL if can_be_undone and result >= _Known.ALL else _Known.NOTHING


def _place(module: str, instructions: str) -> str:
    """Return the file and line of the first of `instructions` that has them."""
    nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", module))

    def field(node: str, name: str) -> str:
        return "".join(re.findall(rf'\b{name}:? "?([^,)"\n]+)', node)[:1])

    location = nodes.get(field(instructions, "dbg"), "")
    file = nodes.get(field(nodes.get(field(location, "scope"), ""), "file"), "")
    return f"{field(file, 'filename')}:{field(location, 'line')}" if file else "the program"
