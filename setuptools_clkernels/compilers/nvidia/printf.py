"""Turns calls of OpenCL's printf into calls of the driver's vprintf, in LLVM IR."""

from __future__ import annotations

import itertools
import re

_DECLARATION = re.compile(r"^declare .*@printf\(.*$", re.MULTILINE)
_CALL = re.compile(r"^(.*call i32) \(ptr addrspace\(4\), \.\.\.\) @printf\((.*)$", re.M)
_CONSTANT_POINTER = re.compile(r"ptr addrspace\(4\) ([@%][\w.]+)")

# LLVM packs variadic arguments into one buffer, each at its own alignment, which is
# what vprintf reads. OpenCL C cannot name that buffer, so this is written in IR.
_PRINTF = """
declare i32 @vprintf(ptr, ptr)
declare void @llvm.va_start.p0(ptr)
define internal i32 @__clkernels_printf(ptr %format, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %arguments = load ptr, ptr %list
  %result = call i32 @vprintf(ptr %format, ptr %arguments)
  ret i32 %result
}
"""


def lower_printf(module: str) -> str:
    """vprintf takes generic pointers, and the driver keeps its literals global."""
    if not _DECLARATION.search(module):
        return module
    literals = dict(
        re.findall(r"^(@\S+) = private .*addrspace\(4\) (constant .*)$", module, re.M)
    )
    numbers = itertools.count()
    copies: list[str] = []

    def lower_call(call: re.Match[str]) -> str:
        casts: list[str] = []

        def to_generic(pointer: re.Match[str]) -> str:
            name, source = f"printf.{next(numbers)}", pointer[0]
            if pointer[1] in literals:
                copies.append(f"@{name} = private addrspace(1) {literals[pointer[1]]}\n")
                source = f"ptr addrspace(1) @{name}"
            casts.append(f"  %{name} = addrspacecast {source} to ptr\n")
            return f"ptr %{name}"

        arguments = _CONSTANT_POINTER.sub(to_generic, call[2])
        return f"{''.join(casts)}{call[1]} (ptr, ...) @__clkernels_printf({arguments}"

    return _CALL.sub(lower_call, module) + "".join(copies) + _PRINTF
