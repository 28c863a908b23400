"""Rewrites calls of OpenCL's `printf` in LLVM IR as calls of the driver's `vprintf`."""

from __future__ import annotations

import re

from ..errors import UnsupportedError

_DECLARATION = re.compile(r"^declare [^@]*@printf\(", re.MULTILINE)
_CALL = re.compile(
    r"^(?P<start>  [^\"\n]*call i32) \(ptr addrspace\(4\), \.\.\.\) @printf\((?P<rest>.*)$",
    re.MULTILINE,
)
# Address space 4 is constant memory, and address space 1 is global memory.
_CONSTANT_POINTER = re.compile(r"ptr addrspace\(4\) (?P<name>[@%]?[\w.]+)")
# The groups are the literal's name and its definition.
_STRING_LITERAL = re.compile(
    r"^(@\S+) = private .*addrspace\(4\) (constant .*)$", re.MULTILINE
)

# LLVM puts variadic arguments into one buffer, each at its own alignment, and vprintf reads
# such a buffer. OpenCL C cannot refer to the buffer, so this function is written in IR.
_WRAPPER = """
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
    """Replace each call of printf in an IR module by a call that reaches vprintf.

    vprintf takes generic pointers and faults on constant memory. So each string literal is
    copied to global memory, where the driver keeps its literals too. Raises UnsupportedError
    for a string that is not a literal.

    A call in an unknown form is left alone. The program is then refused later, because it
    calls an undefined function.
    """
    if not _DECLARATION.search(module):
        return module
    literals = dict(_STRING_LITERAL.findall(module))
    copies: dict[str, str] = {}  # the definition of each copy, by the copy's name

    def point_to_global_copy(pointer: re.Match[str]) -> str:
        name = pointer["name"]
        if name not in literals:
            raise UnsupportedError("it gives printf a string that is not a literal")
        copy = f"{name}.printf"
        copies[copy] = f"{copy} = private addrspace(1) {literals[name]}\n"
        return f"ptr addrspacecast (ptr addrspace(1) {copy} to ptr)"

    def lower_call(call: re.Match[str]) -> str:
        rest = _CONSTANT_POINTER.sub(point_to_global_copy, call["rest"])
        return f"{call['start']} (ptr, ...) @__clkernels_printf({rest}"

    module = _CALL.sub(lower_call, module)
    return module + "".join(copies.values()) + _WRAPPER
