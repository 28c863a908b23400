"""Carries `#pragma unroll` into the SPIR-V module, since LLVM's back end drops it for OpenCL.

This takes two steps. In the LLVM IR, the first block of each loop with a hint gets a
"marker": a call of an empty function whose name says how to unroll the loop. In the module,
each marker is then replaced with the instruction that Intel's extension has for such hints.
"""

from __future__ import annotations

import re

from .module import (
    Instruction,
    Op,
    Operands,
    assemble,
    decode_string,
    encode_string,
    header,
    instructions,
)

_EXTENSION = "SPV_INTEL_unstructured_loop_controls"
_CAPABILITY = 5886  # UnstructuredLoopControlsINTEL

# The bits of SPIR-V's "Loop Control" operand.
_UNROLL = 0x1
_DONT_UNROLL = 0x2
_PARTIAL_COUNT = 0x100
_CONTROL_BY_LLVM_HINT = {
    "enable": _UNROLL,
    "full": _UNROLL,
    "disable": _DONT_UNROLL,
    "count": _PARTIAL_COUNT,
}
# A marker's name goes on with the operands of the instruction, joined by underscores.
_MARKER_PREFIX = "__clkernels_loop_"

# `!7 = !{!"llvm.loop.unroll.count", i32 4}`. The groups are the node, the hint and the count.
_HINT_NAMES = "|".join(_CONTROL_BY_LLVM_HINT)
_HINT_NODE = re.compile(
    rf'^(!\d+) = !\{{!"llvm\.loop\.unroll\.({_HINT_NAMES})"(?:, i32 (\d+))?\}}',
    re.MULTILINE,
)
# `!5 = distinct !{!5, !6, !7}`. The groups are the loop's node and the nodes of its hints.
_LOOP_NODE = re.compile(r"^(!\d+) = distinct !\{\1, (.*)\}", re.MULTILINE)
# The branch at the end of an iteration. The groups are the loop's first block and its node.
_BACK_BRANCH = re.compile(
    r"^  br [^\n]*?label %([\w.]+).*, !llvm\.loop (!\d+)", re.MULTILINE
)
_LABEL_LINE = re.compile(r"^([\w.]+):.*\n", re.MULTILINE)
_FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)


def mark_loops(ir: str) -> str:
    """Add a marker call to the first block of each loop that has an unrolling hint."""
    markers = _markers_by_loop(ir)
    ir = _FUNCTION.sub(lambda function: _mark_function(function[0], markers), ir)
    for marker in sorted(set(markers.values())):
        ir += f"define internal spir_func void @{marker}() {{\n  ret void\n}}\n"
    return ir


def _markers_by_loop(ir: str) -> dict[str, str]:
    """Return the marker's name for each loop that has a hint, by the loop's metadata node."""
    markers_by_hint = {}
    for node, hint, count in _HINT_NODE.findall(ir):
        marker = f"{_MARKER_PREFIX}{_CONTROL_BY_LLVM_HINT[hint]}"
        if count:
            marker += f"_{count}"
        markers_by_hint[node] = marker
    markers = {}
    for loop, nodes in _LOOP_NODE.findall(ir):
        for node in nodes.split(", "):
            if node in markers_by_hint:
                markers[loop] = markers_by_hint[node]
    return markers


def _mark_function(function: str, markers: dict[str, str]) -> str:
    """Add the marker calls to the loops in the IR of one function."""
    loops_by_first_block = dict(_BACK_BRANCH.findall(function))

    def mark(label: re.Match[str]) -> str:
        loop = loops_by_first_block.get(label[1])
        if loop not in markers:
            return label[0]
        return f"{label[0]}  call spir_func void @{markers[loop]}()\n"

    return _LABEL_LINE.sub(mark, function)


def has_unroll_count(ir: str) -> bool:
    """Tell whether the IR has a marker for `#pragma unroll N`, which needs SPIR-V 1.4."""
    return f"@{_MARKER_PREFIX}{_PARTIAL_COUNT}_" in ir


def replace_markers_with_hints(module: bytes) -> bytes:
    """Replace each marker call in a SPIR-V module with Intel's loop control instruction."""
    hints = _hints_by_marker(module)
    if not hints:
        return module
    body = []
    hint_of_block = None
    for instruction in instructions(module):
        opcode, operands = instruction
        if opcode == Op.FUNCTION_CALL:
            _result_type, _result, function, *_ = operands
            if function in hints:
                hint_of_block = hints[function]
                continue
        elif opcode == Op.LABEL:
            hint_of_block = None
        elif hint_of_block and opcode in (Op.BRANCH, Op.BRANCH_CONDITIONAL):
            # The hint must come directly before the branch that ends the block.
            body.append(hint_of_block)
        body.append(instruction)
    return assemble(header(module), _with_extension_declared(body))


def _hints_by_marker(module: bytes) -> dict[int, Instruction]:
    """Return the instruction that each marker function stands for, by the function's id."""
    hints = {}
    for opcode, operands in instructions(module):
        if opcode != Op.NAME:
            continue
        name = decode_string(operands[1:])
        if name.startswith(_MARKER_PREFIX):
            hints[operands[0]] = Instruction(Op.LOOP_CONTROL_INTEL, _operands_in_name(name))
    return hints


def _operands_in_name(marker: str) -> Operands:
    numbers = marker.removeprefix(_MARKER_PREFIX).split("_")
    return tuple(int(number) for number in numbers)


def _with_extension_declared(body: list[Instruction]) -> list[Instruction]:
    """Declare Intel's extension after the capabilities with which a module begins."""
    capability_count = sum(opcode == Op.CAPABILITY for opcode, _ in body)
    return [
        *body[:capability_count],
        Instruction(Op.CAPABILITY, (_CAPABILITY,)),
        Instruction(Op.EXTENSION, encode_string(_EXTENSION)),
        *body[capability_count:],
    ]
