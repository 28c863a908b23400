"""Carries `#pragma unroll` into the module. LLVM's back end drops it for OpenCL.

In the IR, the first block of each such loop gets a call of an empty function, whose name
says how to unroll. In the module, each of those calls becomes the instruction that Intel's
extension has for this purpose.
"""

from __future__ import annotations

import re

from .module import Instruction, Op, assemble, header, instructions, text, words_of

_EXTENSION = "SPV_INTEL_unstructured_loop_controls"
_CAPABILITY = 5886

# The bits of SPIR-V's "Loop Control", by the name of LLVM's hint.
_UNROLL, _DONT_UNROLL, _PARTIAL_COUNT = 0x1, 0x2, 0x100
_CONTROLS = {
    "enable": _UNROLL,
    "full": _UNROLL,
    "disable": _DONT_UNROLL,
    "count": _PARTIAL_COUNT,
}
_MARKER = "__clkernels_loop_"  # followed by the operands of the instruction
_HINT = re.compile(
    rf'(?m)^(!\d+) = !\{{!"llvm\.loop\.unroll\.({"|".join(_CONTROLS)})"(?:, i32 (\d+))?\}}'
)
_LOOP = re.compile(r"(?m)^(!\d+) = distinct !\{\1, (.*)\}")
# The branch that ends a turn of a loop. Its first label is the loop's first block.
_BACK_BRANCH = re.compile(r"(?m)^  br [^\n]*?label %([\w.]+).*, !llvm\.loop (!\d+)")


def mark_loops(ir: str) -> str:
    """Put a marker into the first block of each loop that has a hint on unrolling."""
    markers = _markers_by_loop(ir)

    def mark_function(definition: re.Match[str]) -> str:
        function = definition[0]
        for label, loop in dict(_BACK_BRANCH.findall(function)).items():
            if loop in markers:
                call = f"  call spir_func void @{markers[loop]}()\n"
                block_start = rf"(?m)^{re.escape(label)}:.*\n"
                function = re.sub(block_start, rf"\g<0>{call}", function)
        return function

    ir = re.sub(r"(?ms)^define .*?^}", mark_function, ir)
    for marker in sorted(set(markers.values())):
        ir += f"define internal spir_func void @{marker}() {{\n  ret void\n}}\n"
    return ir


def has_unroll_count(ir: str) -> bool:
    """Tell whether marked IR has `#pragma unroll N`, which needs SPIR-V 1.4."""
    return f"@{_MARKER}{_PARTIAL_COUNT}_" in ir


def state_hints(module: bytes) -> bytes:
    """Replace each marker's call by a hint, which must stand just before a branch."""
    operands_by_marker: dict[int, tuple[int, ...]] = {}
    body: list[Instruction] = []
    hint = None
    for instruction in instructions(module):
        opcode, operands = instruction
        if opcode == Op.NAME and (name := text(operands[1:])).startswith(_MARKER):
            numbers = name.removeprefix(_MARKER).split("_")
            operands_by_marker[operands[0]] = tuple(map(int, numbers))
        elif opcode == Op.FUNCTION_CALL and operands[2] in operands_by_marker:
            hint = Instruction(Op.LOOP_CONTROL_INTEL, operands_by_marker[operands[2]])
            continue
        elif opcode == Op.LABEL:
            hint = None
        elif hint and opcode in (Op.BRANCH, Op.BRANCH_CONDITIONAL):
            body.append(hint)
        body.append(instruction)
    if not operands_by_marker:
        return module
    capabilities = sum(opcode == Op.CAPABILITY for opcode, _ in body)
    body[capabilities:capabilities] = [
        Instruction(Op.CAPABILITY, (_CAPABILITY,)),
        Instruction(Op.EXTENSION, words_of(_EXTENSION)),
    ]
    return assemble(header(module), body)


def _markers_by_loop(ir: str) -> dict[str, str]:
    """Return the marker's name for the metadata node of each loop that has a hint."""
    by_hint = {}
    for node, kind, count in _HINT.findall(ir):
        by_hint[node] = f"{_MARKER}{_CONTROLS[kind]}" + (f"_{count}" if count else "")
    return {
        loop: by_hint[node]
        for loop, nodes in _LOOP.findall(ir)
        for node in nodes.split(", ")
        if node in by_hint
    }
