"""Writes empty kernels with the same arguments as a program's, which any driver can build."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...project.programs import SourceProgram
from ...runtime.options import Options
from ..clang.dialects import Dialect
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.llvm_ir import Function, functions, metadata_nodes
from ..clang.tool import Clang
from ..toolbox import Toolbox
from . import drivers

_GLOBAL_POINTER = "global char *"
# By the number of the address space in clang's metadata.
_POINTERS = {"1": _GLOBAL_POINTER, "2": "constant char *", "3": "local char *"}
_IMAGE_TYPE = re.compile(r"image\dd\w*_t")
_METADATA_ITEM = re.compile(r'i32 (\d+)|!"(.*?)"')  # a number or a string
_SIZE_PREFIX = "__clkernels_size_"
_SIZE_IN_IR = re.compile(rf"(?m)^@{_SIZE_PREFIX}(\d+) = .* i64 (\d+)")


class _Parameter(NamedTuple):
    """A kernel parameter, as clang's metadata describes it."""

    address_space: str
    access: str
    type: str
    base_type: str  # with typedefs resolved


def empty_kernels(program: SourceProgram, driver: str, toolbox: Toolbox) -> str:
    """Return the source of empty kernels with the same names and arguments as the program's.

    Raises NoArtifact if clang refuses the program in the dialect of `driver`.
    """
    dialect = drivers.GPU_DIALECTS.get(driver) or drivers.widest(program.options)
    modelled_flags(program, dialect)  # raises for an option that the dialect lacks

    module = _compile_to_ir(program, "", dialect, toolbox)
    nodes = metadata_nodes(module)
    kernels = {}
    for function in functions(module):
        if function.is_kernel:
            kernels[function.name] = _parameters(function, nodes)

    # A parameter that is passed by value becomes a struct of the same size.
    value_types = _value_types(kernels)
    sizes = "".join(
        f"constant ulong {_SIZE_PREFIX}{number} = sizeof({value_type});\n"
        for number, value_type in enumerate(value_types)
    )
    module = _compile_to_ir(program, sizes, dialect, toolbox)
    lines = []
    for number, size in _SIZE_IN_IR.findall(module):
        lines.append(f"typedef struct {{ char bytes[{size}]; }} Value{number};")
    for name, parameters in kernels.items():
        lines.append(_empty_kernel(name, parameters, value_types))
    return "\n".join(lines)


def _compile_to_ir(
    program: SourceProgram, appended: str, dialect: Dialect, toolbox: Toolbox
) -> str:
    """Compile a program, followed by `appended`, to IR that describes the kernels' arguments."""
    longer = replace(program, text=f"{program.text}\n{appended}")
    with toolbox.scratch() as folder:
        front_end = FrontEnd(Clang(toolbox), longer, dialect, folder)
        return front_end.stages(["-cl-kernel-arg-info"]).text


def _parameters(kernel: Function, nodes: Mapping[str, str]) -> list[_Parameter]:
    """Read a kernel's parameters from the metadata nodes of its IR module."""

    def column(name: str) -> list[str]:
        (node,) = re.findall(rf"!kernel_arg_{name} !(\d+)", kernel.tail)
        return [number or string for number, string in _METADATA_ITEM.findall(nodes[node])]

    columns = map(column, ("addr_space", "access_qual", "type", "base_type"))
    return [_Parameter(*row) for row in zip(*columns, strict=True)]


def _value_types(kernels: Mapping[str, Sequence[_Parameter]]) -> list[str]:
    """List the types of the parameters that are passed by value."""
    types = set()
    for parameters in kernels.values():
        for parameter in parameters:
            if _handle_type(parameter) is None:
                types.add(parameter.type)
    return sorted(types)


def _handle_type(parameter: _Parameter) -> str | None:
    """Return a type to declare an image, sampler or pointer with, or None for a plain value."""
    if _IMAGE_TYPE.fullmatch(parameter.base_type):
        return f"{parameter.access} {parameter.base_type}"
    if parameter.base_type == "sampler_t":
        return parameter.base_type
    if parameter.base_type.endswith("*"):
        return _POINTERS.get(parameter.address_space, _GLOBAL_POINTER)
    return None


def _empty_kernel(
    name: str, parameters: Sequence[_Parameter], value_types: list[str]
) -> str:
    declarations = []
    for number, parameter in enumerate(parameters):
        type_name = _handle_type(parameter) or f"Value{value_types.index(parameter.type)}"
        declarations.append(f"{type_name} argument{number}")
    return f"kernel void {name}({', '.join(declarations)}) {{}}"


def _main() -> None:
    """Read a program as JSON from standard input, and print its empty kernels.

    The recorder runs this in a child process, as the recorded command's Python may lack clang.
    """
    text, options, driver = json.load(sys.stdin)
    program = SourceProgram(("program",), text, Options.of(*options), {}, (), {})
    with Toolbox() as toolbox:
        sys.stdout.buffer.write(empty_kernels(program, driver, toolbox).encode())


if __name__ == "__main__":
    _main()
