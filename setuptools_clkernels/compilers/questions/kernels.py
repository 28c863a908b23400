"""Writes kernels that take a program's arguments and do nothing, which any driver builds."""

from __future__ import annotations

import json
import re
import sys
from dataclasses import replace
from typing import NamedTuple

from ...project.programs import SourceProgram
from ...runtime.options import Options
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.llvm_ir import Function, functions
from ..clang.tool import Clang
from ..toolbox import Toolbox
from . import drivers

_POINTERS = {"1": "global char *", "2": "constant char *", "3": "local char *"}
_SIZE = "__clkernels_size_"


class _Parameter(NamedTuple):
    address_space: str
    access: str
    type: str
    base_type: str


def empty_kernels(program: SourceProgram, driver: str, toolbox: Toolbox) -> str:
    """Write empty kernels with the names and arguments of the program's.

    Raises NoArtifact if `driver`, as clang knows it, refuses the program.
    """
    dialect = drivers.OF_GPUS.get(driver) or drivers.widest(program.options)
    modelled_flags(program, dialect)

    def translated(added: str = "") -> str:
        longer = replace(program, text=f"{program.text}\n{added}")
        with toolbox.scratch() as folder:
            front_end = FrontEnd(Clang(toolbox), longer, dialect, folder)
            return front_end.stages(["-cl-kernel-arg-info"]).text

    module = translated()
    kernels = {f.name: _parameters(f, module) for f in functions(module) if f.is_kernel}
    values = sorted({p.type for each in kernels.values() for p in each if not _spelled(p)})
    module = translated(
        "".join(
            f"constant ulong {_SIZE}{n} = sizeof({kind});\n"
            for n, kind in enumerate(values)
        )
    )
    sizes = re.findall(rf"(?m)^@{_SIZE}(\d+) = .* i64 (\d+)", module)
    lines = [f"typedef struct {{ char bytes[{size}]; }} Value{n};" for n, size in sizes]
    for name, parameters in kernels.items():
        types = (_spelled(p) or f"Value{values.index(p.type)}" for p in parameters)
        listed = ", ".join(f"{kind} argument{n}" for n, kind in enumerate(types))
        lines.append(f"kernel void {name}({listed}) {{}}")
    return "\n".join(lines)


def _parameters(kernel: Function, module: str) -> list[_Parameter]:
    def column(name: str) -> list[str]:
        (node,) = re.findall(rf"!kernel_arg_{name} (!\d+)", kernel.tail)
        (items,) = re.findall(rf"(?m)^{node} = !\{{(.*)\}}", module)
        return ["".join(item) for item in re.findall(r'i32 (\d+)|!"(.*?)"', items)]

    columns = map(column, ("addr_space", "access_qual", "type", "base_type"))
    return [_Parameter(*row) for row in zip(*columns, strict=True)]


def _spelled(parameter: _Parameter) -> str | None:
    """Spell a parameter's type, or return None for a value, of which only the size counts."""
    if re.fullmatch(r"image\dd\w*_t", parameter.base_type):
        return f"{parameter.access} {parameter.base_type}"
    if parameter.base_type == "sampler_t":
        return parameter.base_type
    if parameter.base_type.endswith("*"):
        return _POINTERS.get(parameter.address_space, _POINTERS["1"])
    return None


if __name__ == "__main__":  # a recorded command asks so, since its Python may lack clang
    text, options, driver = json.load(sys.stdin)
    program = SourceProgram(("program",), text, Options.of(*options), {}, (), {})
    with Toolbox() as toolbox:
        sys.stdout.buffer.write(empty_kernels(program, driver, toolbox).encode())
