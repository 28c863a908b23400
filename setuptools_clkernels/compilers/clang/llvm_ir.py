"""Parses and rewrites the headers of the functions in clang's textual LLVM IR."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...late_defines.calls import BITS
from ..errors import UnsupportedError

_DEFINITION = re.compile(r"^define .*\n(?:entry:\n)?", re.MULTILINE)
_HEADER = re.compile(
    r'define (?P<head>[^@]*) @(?P<symbol>[\w$.]+|"[^"]*")\((?P<parameters>.*)\)'
    r"(?P<attributes>[\w ]*?) #(?P<group>\d+)(?P<tail>[^()]*) \{\n(?P<label>.*\n|)"
)
_KERNEL_BODY = "__clang_ocl_kern_imp_"  # clang moves each kernel's body to a function
_LINKAGES = ("dso_local", "internal", "available_externally", "weak", "hidden", "protected")


class Function(NamedTuple):
    head: str  # linkage, calling convention and result
    symbol: str  # as it is spelled
    parameters: Sequence[str]
    attributes: str  # those outside its group
    group: str  # the number of its group of attributes
    tail: str  # metadata
    label: str  # of its first block, if that has a name
    first_lines: str = ""  # to add

    @property
    def name(self) -> str:
        def byte(escape: re.Match[bytes]) -> bytes:
            return bytes([int(escape[1], 16)])

        return re.sub(rb"\\([0-9A-F]{2})", byte, self.symbol.strip('"').encode()).decode()

    @property
    def is_kernel(self) -> bool:
        return self.head.endswith("_kernel void")

    def __str__(self) -> str:
        return (
            f"define {self.head} @{self.symbol}({', '.join(self.parameters)}){self.attributes} "
            f"#{self.group}{self.tail} {{\n{self.label}{self.first_lines}"
        )


def functions(module: str) -> list[Function]:
    return list(map(_parse, _DEFINITION.findall(module)))


def edit_functions(module: str, edit: Callable[[Function], Function]) -> str:
    return _DEFINITION.sub(lambda header: str(edit(_parse(header[0]))), module)


def with_only_kernels_visible(module: str) -> str:
    """Make each other function and variable internal, but for the words of late defines."""

    def hide(function: Function) -> Function:
        if function.is_kernel:
            return function
        words = [word for word in function.head.split() if word not in _LINKAGES]
        return function._replace(head=" ".join(["internal", *words]))

    variable = rf"(?m)^(@(?!{BITS})\S+ = )(?:dso_local )?(?=addrspace\()"
    return re.sub(variable, r"\1internal ", edit_functions(module, hide))


def with_helpers_inlined(module: str, *, obey_noinline: bool) -> str:
    """Make all but the kernels internal, and mark each such function to be inlined."""
    asking = re.findall(r"(?m)^attributes #(\d+) = \{.* noinline ", module)

    def mark(function: Function) -> Function:
        if function.is_kernel:
            return function
        is_apart = function.group in asking and not function.name.startswith(_KERNEL_BODY)
        inlining = " noinline" if is_apart and obey_noinline else " alwaysinline"
        return function._replace(attributes=function.attributes + inlining)

    module = re.sub(r"(?m)^(attributes #\d+ = \{.*) noinline ", r"\1 ", module)
    return edit_functions(with_only_kernels_visible(module), mark)


def _parse(text: str) -> Function:
    if not (header := _HEADER.fullmatch(text)):
        raise UnsupportedError(f"clang wrote a function in an unknown form: {text:.120}")
    parameters, depth = [""], 0
    for piece in re.findall(r'"[^"]*"|.', header["parameters"]):
        depth += (piece in "([{<") - (piece in ")]}>")
        if piece == "," and not depth:
            parameters.append("")
        else:
            parameters[-1] += piece
    listed = [parameter.strip() for parameter in parameters if parameter]
    return Function(**{**header.groupdict(), "parameters": listed})  # type: ignore[arg-type]
