"""What makes the code as fast as the driver's. Each part was measured on real kernels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence

from .ptx import split_functions

_LLVM_OPTIONS = (
    # Merging `c ? v.x : v.y` into one lane read would index v through local memory.
    "-sink-common-insts=false",
    # Unroll as the driver does: by four, with the odd turns first, and even where
    # counting the turns takes a division.
    "-unroll-partial-threshold=200",
    "-unroll-max-count=4",
    "-unroll-runtime-epilog=false",
    "-unroll-remainder",
    "-scev-cheap-expansion-budget=24",
    # ptxas reduces the strength of addresses better, with fewer registers.
    "-disable-lsr",
)
_UNROLL_FURTHER = "-unroll-threshold-aggressive=3000"


def optimise(generate: Callable[[Sequence[str]], str]) -> str:
    """The best PTX that `generate` makes of LLVM's options."""
    functions = split_functions(generate(_LLVM_OPTIONS))
    if any(map(_stack_bytes, functions)):
        # Unrolling further costs registers. It pays only if it frees a private array
        # from the stack, so each kernel takes that version only then.
        unrolled = split_functions(generate([*_LLVM_OPTIONS, _UNROLL_FURTHER]))
        if _outline(unrolled) == _outline(functions):
            pairs = zip(functions, unrolled, strict=True)
            functions = [min(pair, key=_stack_bytes) for pair in pairs]
    return "".join(map(_keep_bytes_wide, functions))


def quick_to_assemble(ptx: str) -> str:
    """For PTX that the user's driver assembles while the user waits.

    Unrolling again what LLVM has unrolled doubles that wait, and gains no speed.
    """
    return re.sub(r"(?m)^(\.entry [^{]*)\{", r'\1.pragma "nounroll";\n{', ptx)


def _stack_bytes(function: str) -> int:
    return sum(map(int, re.findall(r"__local_depot\d+\[(\d+)\]", function)))


def _outline(functions: list[str]) -> list[str]:
    """The declarations and signatures, which two versions must share to be mixed."""
    return [functions[0], *(function.partition("{")[0] for function in functions[1:])]


def _keep_bytes_wide(entry: str) -> str:
    """Use unpacked bytes as they are: the way through 16 bits costs instructions."""
    unpacked = r"prmt\.b32\s+(%r\d+), %r\d+, 0, 0x777\dU;\s+cvt\.u16\.u32\s+(%rs\d+), \1;"
    writes = Counter(re.findall(r"(?m)^\s+[a-z][\w.]+\s+(%rs?\d+),", entry))
    wide = {
        short: word
        for word, short in re.findall(unpacked, entry)
        if writes[word] == writes[short] == 1
    }

    def widen(test: re.Match[str]) -> str:
        left, right = (
            wide.get(test[3]),
            test[4] if test[4].isdecimal() else wide.get(test[4]),
        )
        return f"{test[1]}32 {test[2]}, {left}, {right};" if left and right else test[0]

    def copy(cast: re.Match[str]) -> str:
        return f"mov.b32 {cast[1]}, {wide[cast[2]]};" if cast[2] in wide else cast[0]

    entry = re.sub(r"cvt\.u32\.u16\s+(%r\d+), (%rs\d+);", copy, entry)
    return re.sub(r"(setp\.\w+\.[ub])16\s+(%p\d+), (%rs\d+), (%rs\d+|\d+);", widen, entry)
