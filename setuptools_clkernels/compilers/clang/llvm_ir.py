"""Parses and rewrites the headers of function definitions in clang's textual LLVM IR."""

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
# `!3 = !{i32 8, i32 1, i32 1}`. The groups are the node's number and its content.
_METADATA_NODE = re.compile(r"^!(\d+) = !\{(.*)\}$", re.MULTILINE)
_STRING_OR_CHARACTER = re.compile(r'"[^"]*"|.')
_ESCAPED_BYTE = re.compile(rb"\\([0-9A-F]{2})")
# The start of a visible variable's definition, unless the variable holds a late define.
_VISIBLE_VARIABLE = re.compile(rf"(?m)^(@(?!{BITS})\S+ = )(?:dso_local )?(?=addrspace\()")
_NOINLINE_GROUP = re.compile(
    r"(?m)^(?P<start>attributes #(?P<number>\d+) = \{.*) noinline "
)
# clang moves each kernel's body into such a function.
_KERNEL_BODY = "__clang_ocl_kern_imp_"
_LINKAGES = ("dso_local", "internal", "available_externally", "weak", "hidden", "protected")


class Function(NamedTuple):
    """The header of a function definition in LLVM IR. `str()` turns it back into IR."""

    head: str  # the linkage, the calling convention and the result type
    symbol: str  # as the IR spells it, perhaps with quotes and escapes
    parameters: Sequence[str]
    attributes: str  # those that are not in the function's attribute group
    group: str  # the number of the attribute group
    tail: str  # the metadata
    label: str  # the label of the first block, if that has a name
    first_lines: str = ""  # instructions to insert at the start of the body

    @property
    def name(self) -> str:
        """The function's name, without the IR's quotes and escapes."""

        def unescape(escape: re.Match[bytes]) -> bytes:
            return bytes([int(escape[1], 16)])

        escaped = self.symbol.strip('"').encode()
        return _ESCAPED_BYTE.sub(unescape, escaped).decode()

    @property
    def is_kernel(self) -> bool:
        """Whether the function has the calling convention of a kernel."""
        return self.head.endswith("_kernel void")

    def __str__(self) -> str:
        return (
            f"define {self.head} @{self.symbol}({', '.join(self.parameters)}){self.attributes} "
            f"#{self.group}{self.tail} {{\n{self.label}{self.first_lines}"
        )


def functions(module: str) -> list[Function]:
    """Return the header of each function that an IR module defines."""
    return [_parse(header) for header in _DEFINITION.findall(module)]


def metadata_nodes(module: str) -> dict[str, str]:
    """Return the content of each plain metadata node in an IR module, by its number."""
    return dict(_METADATA_NODE.findall(module))


def edit_functions(module: str, edit: Callable[[Function], Function]) -> str:
    """Return an IR module with `edit` applied to the header of each function."""

    def rewrite(header: re.Match[str]) -> str:
        return str(edit(_parse(header[0])))

    return _DEFINITION.sub(rewrite, module)


def with_only_kernels_visible(module: str) -> str:
    """Give internal linkage to everything but the kernels and the variables of late defines."""

    def hide(function: Function) -> Function:
        if function.is_kernel:
            return function
        words = [word for word in function.head.split() if word not in _LINKAGES]
        return function._replace(head=" ".join(["internal", *words]))

    module = edit_functions(module, hide)
    return _VISIBLE_VARIABLE.sub(r"\1internal ", module)


def with_helpers_inlined(module: str, *, obey_noinline: bool) -> str:
    """Mark each function that is not a kernel as internal and as `alwaysinline`.

    If `obey_noinline` is true, a function that the program marked `noinline` stays so.
    """
    noinline_groups = {group["number"] for group in _NOINLINE_GROUP.finditer(module)}

    def mark(function: Function) -> Function:
        if function.is_kernel:
            return function
        attribute = " alwaysinline"
        is_noinline = obey_noinline and function.group in noinline_groups
        if is_noinline and not function.name.startswith(_KERNEL_BODY):
            attribute = " noinline"
        return function._replace(attributes=function.attributes + attribute)

    module = _NOINLINE_GROUP.sub(r"\g<start> ", module)
    return edit_functions(with_only_kernels_visible(module), mark)


def _parse(text: str) -> Function:
    header = _HEADER.fullmatch(text)
    if not header:
        raise UnsupportedError(f"clang wrote a function in an unknown form: {text:.120}")
    return Function(
        head=header["head"],
        symbol=header["symbol"],
        parameters=_split_parameters(header["parameters"]),
        attributes=header["attributes"],
        group=header["group"],
        tail=header["tail"],
        label=header["label"],
    )


def _split_parameters(text: str) -> list[str]:
    """Split a parameter list at the commas that are outside brackets and strings."""
    parameters = [""]
    depth = 0
    for piece in _STRING_OR_CHARACTER.findall(text):
        if piece in "([{<":
            depth += 1
        elif piece in ")]}>":
            depth -= 1
        if piece == "," and depth == 0:
            parameters.append("")
        else:
            parameters[-1] += piece
    return [parameter.strip() for parameter in parameters if parameter]
