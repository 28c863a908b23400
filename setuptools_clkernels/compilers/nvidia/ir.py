"""Reads the kernels in clang's unoptimised LLVM IR, and prepares the IR for the optimiser.

Each edit here changes only a function's header, a declaration or a single instruction. If a
header cannot be parsed, the program gets no artifact.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..clang.llvm_ir import (
    Function,
    edit_functions,
    functions,
    metadata_nodes,
    with_helpers_inlined,
)
from ..errors import UnsupportedError
from .printf import lower_printf

_OPENCL_INTEGER_TYPES = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}
_PTX_IMAGE_TYPES = {"read_only": "texref", "write_only": "surfref"}

# `!reqd_work_group_size !3`. The groups are the name and the node's number.
_METADATA_ATTACHMENT = re.compile(r"!(\w+) !(\d+)")
_METADATA_STRING = re.compile(r'!"([^"]*)"')
_METADATA_INTEGER = re.compile(r"i32 (\d+)")
# `<4 x i32>` or `float`. The groups are the vector's width, if any, and the element type.
_LEADING_TYPE = re.compile(r"^(?:<(\d+) x )?(\w+)")

_UNFUSABLE_OPERATION = re.compile(
    r"^  %\S+ = f(add|sub|mul) (?![a-z ]*\bcontract )", re.MULTILINE
)
# clang declares this function if the program has a literal sampler.
_SAMPLER_INITIALIZER = re.compile(
    r"^declare [^@]*@__translate_sampler_initializer\(", re.MULTILINE
)
_ALWAYS_INLINED_HEADER = re.compile(
    r"^(define internal .*) alwaysinline (#\d+)", re.MULTILINE
)
_NAMED_POINTER_PARAMETER = re.compile(
    r"(?P<type>ptr addrspace\(\d\))(?P<attributes>.*) (?P<name>%\D.*)"
)

# clang loads and stores a 3-element vector as four elements, using these value names.
_WIDENED_LOAD = re.compile(
    r"^  (?P<value>%loadVecN\d*) = load (?P<volatile>volatile |)"
    r"<4 x (?P<element>\w+)>(?P<rest>.*)",
    re.MULTILINE,
)
_WIDENED_STORE = re.compile(
    r"^  store (?P<volatile>volatile |)<4 x (?P<element>\w+)> (?P<value>%extractVec\d*)"
    r"(?!.*\.addr\d*,)(?P<rest>,.*)",
    re.MULTILINE,
)

# Our library needs these definitions, and they cannot be written in OpenCL C. For example,
# the second one is local memory outside a kernel.
_LIBRARY_DEFINITIONS = """
@__clkernels_relaxed_math = linkonce_odr addrspace(4) constant i32 {relaxed_math}
@__clkernels_group_words = internal addrspace(3) global [32 x i64] undef, align 8
define linkonce_odr ptr addrspace(3) @__clkernels_group_store() alwaysinline {{
  ret ptr addrspace(3) @__clkernels_group_words
}}
"""


class EntryPoint(NamedTuple):
    """The facts about a kernel that the driver expects in PTX, but clang does not write."""

    name: str
    # The PTX type of each image or sampler, by position: texref, surfref or samplerref.
    opaque_parameters: dict[int, str]
    required_size: str  # the required work-group size, such as "8,4,1", or empty
    attributes: str  # the answer to the query CL_KERNEL_ATTRIBUTES


def read_kernels(module: str) -> list[EntryPoint]:
    """Read each kernel's images, samplers and attributes from an IR module's metadata."""
    nodes = metadata_nodes(module)
    kernels = []
    for function in functions(module):
        if function.is_kernel:
            attachments = _METADATA_ATTACHMENT.findall(function.tail)
            metadata = {name: nodes[number] for name, number in attachments}
            kernels.append(_read_kernel(function.name, metadata))
    return kernels


def _read_kernel(name: str, metadata: dict[str, str]) -> EntryPoint:
    if not name.isascii():
        raise UnsupportedError(f"NVIDIA's driver refuses the kernel name {name}")
    opaque_parameters = _read_opaque_parameters(name, metadata)
    attributes = _read_attributes(metadata)
    return EntryPoint(
        name=name,
        opaque_parameters=opaque_parameters,
        required_size=attributes.get("reqd_work_group_size", ""),
        attributes=" ".join(f"{key}({value})" for key, value in attributes.items()),
    )


def _read_opaque_parameters(kernel_name: str, metadata: dict[str, str]) -> dict[int, str]:
    """Return the PTX type of each image or sampler parameter of a kernel, by position."""
    types = _METADATA_STRING.findall(metadata.get("kernel_arg_base_type", ""))
    accesses = _METADATA_STRING.findall(metadata.get("kernel_arg_access_qual", ""))
    if "read_write" in accesses:
        raise UnsupportedError(f"{kernel_name} has a read_write image")
    ptx_types = {}
    for position, (type_name, access) in enumerate(zip(types, accesses, strict=True)):
        if type_name == "sampler_t":
            ptx_types[position] = "samplerref"
        elif access in _PTX_IMAGE_TYPES:
            ptx_types[position] = _PTX_IMAGE_TYPES[access]
    return ptx_types


def _read_attributes(metadata: dict[str, str]) -> dict[str, str]:
    """Return the argument of each of a kernel's attributes, as OpenCL C spells it."""
    attributes = {}
    if hint := metadata.get("vec_type_hint"):
        attributes["vec_type_hint"] = _hinted_type(hint)
    for name in ("work_group_size_hint", "reqd_work_group_size"):
        if name in metadata:
            attributes[name] = ",".join(_METADATA_INTEGER.findall(metadata[name]))
    return attributes


def _hinted_type(hint: str) -> str:
    """Return the OpenCL C name of the type in the metadata of a `vec_type_hint`.

    For example, `<4 x i32> poison, i32 0` means uint4. The final 0 stands for unsigned.
    """
    width, element = _LEADING_TYPE.findall(hint)[0]
    if element not in _OPENCL_INTEGER_TYPES:
        return f"{element}{width}"
    prefix = "u" if hint.endswith("i32 0") else ""
    return f"{prefix}{_OPENCL_INTEGER_TYPES[element]}{width}"


def may_fuse_all(module: str) -> bool:
    """Tell whether clang allows every floating-point sum and product to be fused into an fma."""
    return not _UNFUSABLE_OPERATION.search(module)


def prepare(kernels: list[EntryPoint], is_relaxed: bool, module: str) -> str:
    """Edit an IR module so that the optimiser makes code like the driver's from it.

    Only the kernels stay visible, and all other functions are marked for inlining. Images,
    samplers, 3-element vectors and printf are rewritten into the forms that the driver uses.
    """
    kernels_by_name = {kernel.name: kernel for kernel in kernels}

    def edit_if_kernel(function: Function) -> Function:
        if not function.is_kernel:
            return function
        return _as_entry_point(function, kernels_by_name[function.name])

    # PTX cannot pass an image or a sampler to a function, so `noinline` is then ignored.
    has_literal_sampler = bool(_SAMPLER_INITIALIZER.search(module))
    has_opaque_parameters = any(kernel.opaque_parameters for kernel in kernels)
    must_inline_all = has_literal_sampler or has_opaque_parameters
    module = with_helpers_inlined(module, obey_noinline=not must_inline_all)
    module = edit_functions(module, edit_if_kernel)
    module = _with_three_element_accesses(module)
    module = lower_printf(module)
    return module + _LIBRARY_DEFINITIONS.format(relaxed_math=int(is_relaxed))


def with_inlining_left_to_llvm(module: str) -> str:
    """Remove the `alwaysinline` marks that `prepare` added, so that LLVM decides itself."""
    return _ALWAYS_INLINED_HEADER.sub(r"\1 \2", module)


def _with_three_element_accesses(module: str) -> str:
    """Make each load and store of a 3-element vector access only three elements.

    clang's code overwrites the memory after the third element, and the driver's does not.
    """
    module = _WIDENED_LOAD.sub(_three_element_load, module)
    return _WIDENED_STORE.sub(_three_element_store, module)


def _three_element_load(load: re.Match[str]) -> str:
    value, volatile, element, rest = load.groups()
    vector = f"<3 x {element}>"
    return (
        f"  {value}.three = load {volatile}{vector}{rest}\n"
        f"  {value} = shufflevector {vector} {value}.three, {vector} poison, "
        "<4 x i32> <i32 0, i32 1, i32 2, i32 0>"
    )


def _three_element_store(store: re.Match[str]) -> str:
    volatile, element, value, rest = store.groups()
    widened = f"<4 x {element}>"
    return (
        f"  {value}.three = shufflevector {widened} {value}, {widened} poison, "
        "<3 x i32> <i32 0, i32 1, i32 2>\n"
        f"  store {volatile}<3 x {element}> {value}.three{rest}"
    )


def _as_entry_point(function: Function, kernel: EntryPoint) -> Function:
    """Give a kernel its required work-group size, and make its images and samplers constants.

    The constant is the parameter's position. LLVM propagates it to the instructions that use
    the image or sampler, and there `ptx.finish` replaces it with the parameter's name.
    """
    parameters = list(function.parameters)
    first_lines = ""
    for position in kernel.opaque_parameters:
        parameter = _NAMED_POINTER_PARAMETER.fullmatch(parameters[position])
        if not parameter:
            raise UnsupportedError(f"{kernel.name} has an image or sampler with no name")
        pointer_type, attributes, name = parameter.groups()
        parameters[position] = f"{pointer_type}{attributes} %__clkernels.unused.{position}"
        first_lines += f"  {name} = inttoptr i64 {position} to {pointer_type}\n"
    size = kernel.required_size
    return function._replace(
        parameters=parameters,
        attributes=f' "nvvm.reqntid"="{size}"' if size else "",
        first_lines=first_lines,
    )
