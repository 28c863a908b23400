"""Turns calls of OpenCL's printf into calls of the driver's vprintf, in LLVM IR."""

from __future__ import annotations

import re

from ..base import UnsupportedError

_DECLARATION = re.compile(r"^declare [^@]*@printf\(", re.MULTILINE)
_CALL = re.compile(
    r"^(  [^\"\n]*call i32) \(ptr addrspace\(4\), \.\.\.\) @printf\((.*)$", re.M
)
_CONSTANT_POINTER = re.compile(r"ptr addrspace\(4\) ([@%]?[\w.]+)")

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
    """The module with each call of printf rewritten on its own.

    vprintf takes generic pointers, and the driver keeps its literals global. A call in
    any other form stays, and is then refused as that of an undefined function.
    """
    if not _DECLARATION.search(module):
        return module
    literals = dict(
        re.findall(r"^(@\S+) = private .*addrspace\(4\) (constant .*)$", module, re.M)
    )
    copies: dict[str, str] = {}

    def to_generic(pointer: re.Match[str]) -> str:
        if pointer[1] not in literals:
            # vprintf faults on constant memory.
            raise UnsupportedError("it gives printf a string that is not a literal")
        copy = f"{pointer[1]}.printf"
        copies[copy] = f"{copy} = private addrspace(1) {literals[pointer[1]]}\n"
        return f"ptr addrspacecast (ptr addrspace(1) {copy} to ptr)"

    def lower_call(call: re.Match[str]) -> str:
        arguments = _CONSTANT_POINTER.sub(to_generic, call[2])
        return f"{call[1]} (ptr, ...) @__clkernels_printf({arguments}"

    return _CALL.sub(lower_call, module) + "".join(copies.values()) + _PRINTF
