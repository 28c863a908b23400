"""Reads kernels from clang's unoptimised LLVM IR, and readies it for optimising.

Each edit here changes a function's header, a declaration or one instruction. A header that
does not parse costs the artifact.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..clang.llvm_ir import Function, edit_functions, functions, with_helpers_inlined
from ..errors import UnsupportedError

_SCALARS = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}
_REFERENCES = {"read_only": "texref", "write_only": "surfref"}
_LITERAL_SAMPLER = "__translate_sampler_initializer"
# clang gives these names to the load and the store of a 3-element vector, made four wide.
_WIDENED_LOAD = r"(?m)^  (%loadVecN\d*) = load (volatile )?<4 x (\w+)>(.*)"
_WIDENED_STORE = (
    r"(?m)^  store (volatile )?<4 x (\w+)> (%extractVec\d*)(?!.*\.addr\d*,)(,.*)"
)

# OpenCL C has no way to write these: the second is local memory outside a kernel.
_DEFINITIONS = """
@__clkernels_relaxed_math = linkonce_odr addrspace(4) constant i32 {relaxed_math}
@__clkernels_group_words = internal addrspace(3) global [32 x i64] undef, align 8
define linkonce_odr ptr addrspace(3) @__clkernels_group_store() alwaysinline {{
  ret ptr addrspace(3) @__clkernels_group_words
}}
"""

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


class EntryPoint(NamedTuple):
    name: str
    opaque_parameters: dict[int, str]  # position -> texref, surfref or samplerref
    required_size: str  # such as "8,4,1", or empty
    attributes: str  # for CL_KERNEL_ATTRIBUTES


def read_kernels(module: str) -> list[EntryPoint]:
    """Read what PTX must say of each kernel, and clang leaves in metadata."""
    nodes = dict(re.findall(r"^!(\d+) = !\{(.*)\}$", module, re.MULTILINE))
    return [
        _read_kernel(f.name, {k: nodes[n] for k, n in re.findall(r"!(\w+) !(\d+)", f.tail)})
        for f in functions(module)
        if f.is_kernel
    ]


def _read_kernel(name: str, metadata: dict[str, str]) -> EntryPoint:
    if not name.isascii():
        raise UnsupportedError(f"NVIDIA's driver refuses the kernel name {name}")
    types, access = (
        re.findall(r'!"([^"]*)"', metadata.get(key, ""))
        for key in ("kernel_arg_base_type", "kernel_arg_access_qual")
    )
    if "read_write" in access:
        raise UnsupportedError(f"{name} has a read_write image")
    opaque = {
        position: "samplerref" if kind == "sampler_t" else _REFERENCES[qualifier]
        for position, (kind, qualifier) in enumerate(zip(types, access, strict=True))
        if kind == "sampler_t" or qualifier in _REFERENCES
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
    """Spell the type in a hint: `<4 x i32> poison, i32 0` is uint4."""
    width, element = re.findall(r"^(?:<(\d+) x )?(\w+)", hint)[0]
    is_unsigned = element in _SCALARS and hint.endswith("i32 0")
    return f"{'u' if is_unsigned else ''}{_SCALARS.get(element, element)}{width}"


def may_fuse_all(module: str) -> bool:
    """Tell whether clang has marked every sum and product as free to be fused."""
    return not re.search(r"(?m)^  %\S+ = f(add|sub|mul) (?![a-z ]*\bcontract )", module)


def prepare(kernels: list[EntryPoint], is_relaxed: bool, module: str) -> str:
    """Leave only a module's kernels visible and inline all else, as the driver does.

    Each image and sampler parameter also becomes a constant, its position. LLVM carries
    that to the instructions that use it, where `ptx` swaps it for the parameter's name.
    """
    # PTX cannot pass an image or a sampler to a function.
    has_literal = re.search(rf"^declare [^@]*@{_LITERAL_SAMPLER}\(", module, re.MULTILINE)
    has_images = has_literal or any(kernel.opaque_parameters for kernel in kernels)
    by_name = {kernel.name: kernel for kernel in kernels}
    module = with_helpers_inlined(module, obey_noinline=not has_images)
    module = edit_functions(
        module, lambda f: _as_entry(f, by_name[f.name]) if f.is_kernel else f
    )
    module = lower_printf(_with_three_lanes(module))
    return module + _DEFINITIONS.format(relaxed_math=int(is_relaxed))


def with_inlining_left_to_llvm(module: str) -> str:
    """Take back from each function the mark by which `prepare` has it inlined."""
    return re.sub(r"(?m)^(define internal .*) alwaysinline (#\d+)", r"\1 \2", module)


def _with_three_lanes(module: str) -> str:
    """Load and store a 3-element vector as three elements.

    The driver leaves alone what lies after a 3-element vector, where clang overwrites it.
    """
    load = r"  \1.three = load \2<3 x \3>\4\n"
    load += r"  \1 = shufflevector <3 x \3> \1.three, <3 x \3> poison, "
    load += "<4 x i32> <i32 0, i32 1, i32 2, i32 0>"
    store = r"  \3.three = shufflevector <4 x \2> \3, <4 x \2> poison, "
    store += r"<3 x i32> <i32 0, i32 1, i32 2>\n  store \1<3 x \2> \3.three\4"
    return re.sub(_WIDENED_STORE, store, re.sub(_WIDENED_LOAD, load, module))


def _as_entry(function: Function, kernel: EntryPoint) -> Function:
    parameters, first_lines = list(function.parameters), ""
    for position in kernel.opaque_parameters:
        match = re.fullmatch(r"(ptr addrspace\(\d\))(.*) (%\D.*)", parameters[position])
        if not match:
            raise UnsupportedError(f"{kernel.name} has an image or sampler with no name")
        parameters[position] = f"{match[1]}{match[2]} %__clkernels.unused.{position}"
        first_lines += f"  {match[3]} = inttoptr i64 {position} to {match[1]}\n"
    size = kernel.required_size
    return function._replace(
        parameters=parameters,
        attributes=f' "nvvm.reqntid"="{size}"' if size else "",
        first_lines=first_lines,
    )


def lower_printf(module: str) -> str:
    """Turn each call of OpenCL's printf into one of the driver's vprintf.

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
