"""What makes the code as fast as the driver's. Each part was measured on real kernels."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from .ptx import kernel_names, split_functions

_LLVM_OPTIONS = (
    # Merging `c ? v.x : v.y` into one lane read would index v through local memory.
    "-sink-common-insts=false",
    # Unroll as the driver does: by four, with the odd turns first, and even where
    # counting the turns takes a division.
    "-unroll-partial-threshold=300",
    "-unroll-max-count=4",
    "-unroll-runtime-epilog=false",
    "-unroll-remainder",
    "-scev-cheap-expansion-budget=24",
    # ptxas reduces the strength of addresses better, with fewer registers.
    "-disable-lsr",
    # Work that is moved down to its first use then waits for the loads before it.
    "-disable-machine-sink",
    # Keep `out[i] += ...` in a register through a loop. The loop first checks that its
    # pointers do not overlap, and runs as written if they do.
    "-enable-loop-versioning-licm",
    "-licm-versioning-invariant-threshold=1",
)
_UNROLL_FURTHER = "-unroll-threshold-aggressive=3000"
_COMPARISON_OF_BYTES = re.compile(
    r"^  (%[\w.]+) = icmp (?:samesign )?(eq|ne|[us][gl][te]) i8 (%[\w.]+), (%[\w.]+)$",
    re.MULTILINE,
)
_BLOCK = re.compile(
    r"^  (?:tail )?call void (@llvm\.mem(?:cpy|set)\.[\w.]+)\(([^,]+), ([^,]+), "
    r"i64 (\d+), i1 false\).*$",
    re.MULTILINE,
)
_POINTER = re.compile(r"(ptr(?: addrspace\(\d\))?) .*\balign (\d+) (?:.* )?([%@][\w.]+)")
# LLVM copies or fills 128 bytes or more in a loop, a byte at a time.
_LOOPED_BYTES, _PIECE_BYTES, _MOST_BYTES_IN_PIECES = 128, 64, 4096
_DIVISION = re.compile(
    r"^(  %[\w.]+ = )([us](?:div|rem)) i32 (%[\w.]+|-?\d+), (%[\w.]+)$", re.MULTILINE
)


def optimise(generate: Callable[[Sequence[str]], str]) -> str:
    """The best PTX that `generate` makes of LLVM's options."""
    ptx = generate(_LLVM_OPTIONS)
    if not _stack_bytes(ptx):
        return ptx
    # Unrolling further costs registers, and so the largest work-groups. It pays only in
    # a kernel where it frees a private array from the stack.
    further = generate([*_LLVM_OPTIONS, _UNROLL_FURTHER])
    if _outline(further) != _outline(ptx):
        return min(ptx, further, key=_stack_bytes)
    pairs = zip(split_functions(ptx), split_functions(further), strict=True)
    return "".join(min(pair, key=_stack_bytes) for pair in pairs)


def compare_bytes_as_words(module: str) -> str:
    """The optimised IR, with each comparison of two bytes made in 32 bits, as C has it.

    LLVM narrows those, and a GPU then spends instructions on widening them again.
    """

    def widened(found: re.Match[str]) -> str:
        result, predicate, left, right = found.groups()
        cast = "sext" if predicate.startswith("s") else "zext"
        name = f"%__clkernels.wide.{found.start()}"
        return (
            f"  {name}.left = {cast} i8 {left} to i32\n"
            f"  {name}.right = {cast} i8 {right} to i32\n"
            f"  {result} = icmp {predicate} i32 {name}.left, {name}.right"
        )

    return _COMPARISON_OF_BYTES.sub(widened, module)


def move_blocks_in_pieces(module: str) -> str:
    """The optimised IR, with each large copy or fill as several that move whole words."""

    def split(found: re.Match[str]) -> str:
        function, *operands, size = found.groups()
        pointers = [_POINTER.fullmatch(x) for x in operands if x.startswith("ptr")]
        if not (all(pointers) and _LOOPED_BYTES <= int(size) <= _MOST_BYTES_IN_PIECES):
            return found[0]
        lines = []
        for offset in range(0, int(size), _PIECE_BYTES):
            moved = list(operands)
            for position, pointer in enumerate(filter(None, pointers)):
                kind, alignment, base = pointer.groups()
                name = f"%__clkernels.piece.{found.start()}.{offset}.{position}"
                lines.append(f"  {name} = getelementptr i8, {kind} {base}, i64 {offset}")
                moved[position] = f"{kind} align {min(int(alignment), _PIECE_BYTES)} {name}"
            length = min(_PIECE_BYTES, int(size) - offset)
            lines.append(
                f"  call void {function}({', '.join(moved)}, i64 {length}, i1 false)"
            )
        return "\n".join(lines)

    return _BLOCK.sub(split, module)


def divide_in_steps(module: str) -> str:
    """Unoptimised IR, with each division of 32-bit integers as a call of the library's.

    A source build divides by a macro's value in a few instructions. With a late define,
    ptxas would work out the reciprocal anew at each turn of a loop.
    """
    names = sorted({found[2] for found in _DIVISION.finditer(module)})
    calls = _DIVISION.sub(r"\1call i32 @__clkernels_\2(i32 \3, i32 \4)", module)
    return calls + "".join(f"declare i32 @__clkernels_{name}(i32, i32)\n" for name in names)


def quick_to_assemble(ptx: str) -> str:
    """For PTX that the user's driver assembles while the user waits.

    Unrolling again what LLVM has unrolled doubles that wait, and gains no speed.
    """
    return re.sub(r"(?m)^(\.entry [^{]*)\{", r'\1.pragma "nounroll";\n{', ptx)


def _outline(ptx: str) -> list[list[str] | str]:
    """All but the kernels' code. Two builds that agree in this can swap kernels."""
    return [kernel_names(part) or part for part in split_functions(ptx)]


def _stack_bytes(ptx: str) -> int:
    return sum(map(int, re.findall(r"\.local .*__local_depot\d+\[(\d+)\]", ptx)))
