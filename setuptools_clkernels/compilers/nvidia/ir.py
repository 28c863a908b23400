"""Reads kernels from clang's unoptimised LLVM IR, and readies it for optimising."""

from __future__ import annotations

import re
from typing import NamedTuple

from .printf import lower_printf

_KERNEL = re.compile(r"^define [^@\n]*ptx_kernel void @([\w$]+)\((.*)$", re.MULTILINE)
_DEFINITION = re.compile(
    r"^define (?:dso_local |internal |available_externally |weak )*(.*?\))"
    r"((?: \w*unnamed_addr)?) #(\d+)",
    re.MULTILINE,
)
_SCALARS = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}


class EntryPoint(NamedTuple):
    name: str
    opaque_parameters: dict[int, str]  # position -> texref, surfref or samplerref
    required_size: str  # such as "8,4,1", or empty
    attributes: str  # for CL_KERNEL_ATTRIBUTES


def read_kernels(module: str) -> list[EntryPoint]:
    nodes = dict(re.findall(r"^!(\d+) = !\{(.*)\}$", module, re.MULTILINE))
    return [
        _read_kernel(name, {k: nodes[n] for k, n in re.findall(r"!(\w+) !(\d+)", rest)})
        for name, rest in _KERNEL.findall(module)
    ]


def _read_kernel(name: str, metadata: dict[str, str]) -> EntryPoint:
    types, access = (
        re.findall(r'!"([^"]*)"', metadata.get(key, ""))
        for key in ("kernel_arg_base_type", "kernel_arg_access_qual")
    )
    references = {"read_only": "texref", "write_only": "surfref"}
    opaque = {
        position: "samplerref" if kind == "sampler_t" else references[qualifier]
        for position, (kind, qualifier) in enumerate(zip(types, access, strict=True))
        if kind == "sampler_t" or qualifier in references
    }
    attributes = {}
    if hint := metadata.get("vec_type_hint"):
        attributes["vec_type_hint"] = _hinted_type(hint)
    for key in ("work_group_size_hint", "reqd_work_group_size"):
        if key in metadata:
            attributes[key] = ",".join(re.findall(r"i32 (\d+)", metadata[key]))
    spelled = " ".join(f"{key}({value})" for key, value in attributes.items())
    return EntryPoint(name, opaque, attributes.get("reqd_work_group_size", ""), spelled)


def _hinted_type(hint: str) -> str:
    """`<4 x i32> poison, i32 0` is uint4."""
    width, element = re.findall(r"^(?:<(\d+) x )?(\w+)", hint)[0]
    is_unsigned = element in _SCALARS and hint.endswith("i32 0")
    return f"{'u' * is_unsigned}{_SCALARS.get(element, element)}{width}"


def prepare(module: str, kernels: list[EntryPoint], *, relaxed_math: bool) -> str:
    """Leave only the kernels visible, and inline all else, as the driver does."""
    kept_apart = re.findall(r"^attributes #(\d+) = \{.* noinline ", module, re.MULTILINE)
    if "sampler" in module or any(kernel.opaque_parameters for kernel in kernels):
        kept_apart = []  # PTX cannot pass an image or a sampler to a function
    sizes = {kernel.name: kernel.required_size for kernel in kernels}

    def redefine(found: re.Match[str]) -> str:
        head, address, group = found.groups()
        if "ptx_kernel" in head:
            size = sizes[re.findall(r"@([\w$]+)", head)[0]]
            required = f' "nvvm.reqntid"="{size}"' if size else ""
            return f"define {head}{address}{required} #{group}"
        # clang itself marks each kernel's body noinline.
        apart = group in kept_apart and "@__clang_ocl_kern_imp_" not in head
        inlining = "noinline" if apart else "alwaysinline"
        return f"define internal {head}{address} {inlining} #{group}"

    module = re.sub(r"(?m)^(attributes #\d+ = \{.*) noinline ", r"\1 ", module)
    module = _DEFINITION.sub(redefine, module)
    module = re.sub(r"(?m)^(@\S+ = )dso_local ", r"\1internal ", module)
    return (
        f"{lower_printf(module)}\n@__clkernels_relaxed_math = "
        f"linkonce_odr addrspace(4) constant i32 {int(relaxed_math)}\n"
    )
