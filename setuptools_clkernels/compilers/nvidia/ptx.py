"""Edits clang's PTX so that it follows the conventions of NVIDIA's OpenCL driver.

Each edit changes only a header, a declaration or a single instruction.
"""

from __future__ import annotations

import re

from ...symbols import demangle
from ..errors import UnsupportedError
from .ir import EntryPoint

_HEADER = re.compile(r"^\.version \S+\n\.target sm_\w+", re.MULTILINE)
_END_OF_HEADER = ".address_size 64\n"
_ENTRY = re.compile(r"^(?:\.visible )?\.entry ([\w$]+)\(", re.MULTILINE)
# The groups are the function's name, and `{` for a definition or `;` for a declaration.
_FUNCTION = re.compile(r"^\.func\s*(?:\(.*?\))?\s*([\w$]+)[^;{]*([;{])", re.MULTILINE)
_START_OF_ENTRY_OR_FUNCTION = re.compile(r"^(?=\.entry |\.func )", re.MULTILINE)
# Any instruction on `half` values, except a conversion.
_HALF_ARITHMETIC = re.compile(
    r"^[^\S\n]*(?:\{\s*)?(?!cvt)[a-z][\w.]*\.f16(x2)?\s", re.MULTILINE
)

# Our library writes a numbered "handle" in place of each image or sampler: see
# nvidia/image.cl. The number is the position of a kernel parameter. For a literal sampler,
# it is _FIRST_LITERAL_SAMPLER plus the sampler's bits.
_HANDLE = re.compile(r"\b__clkernels_handle_(\d+)\b")
_FIRST_LITERAL_SAMPLER = 1 << 16
_WRITE_TO_BUFFER_IMAGE = re.compile(rf"sust\.p\.1d_buffer\S* \[{_HANDLE.pattern}")

# The bits of a sampler, as nvidia/constants.h defines them.
_ADDRESS_MODE_MASK = 7
_NORMALISED = 8
_LINEAR = 16
_ALL_SAMPLER_BITS = _ADDRESS_MODE_MASK | _NORMALISED | _LINEAR
_ADDRESS_MODES = ("wrap", "clamp_to_border", "clamp_to_edge", "wrap", "mirror")


def kernel_names(ptx: str) -> list[str]:
    """List the names of the kernels that the PTX defines."""
    return _ENTRY.findall(ptx)


def oldest_architecture(ptx: str) -> str:
    """Return the oldest GPU architecture that supports all instructions in the PTX.

    GPUs before sm_53 can convert `half` values, but cannot compute with them.
    """
    return "sm_53" if _HALF_ARITHMETIC.search(ptx) else "sm_50"


def oldest_version(ptx: str) -> str:
    """Return the oldest version of the PTX language that we can declare for this code.

    clang writes version 6.3. The driver sometimes adds a hint that needs version 8.3.
    """
    return "8.3" if '"used_bytes_mask' in ptx else "6.3"


def with_header(ptx: str, version: str, architecture: str) -> str:
    """Replace the `.version` and `.target` lines at the start of the PTX.

    A cubin's PTX must name its own architecture: an older `.target` would also select the
    thread scheduling of that older GPU.
    """
    header = _HEADER.search(ptx)
    if not header:
        raise UnsupportedError("the PTX has a header of an unknown form")
    rest = ptx[header.end() :]
    return f".version {version}\n.target {architecture}{rest}"


def finish(kernels: list[EntryPoint], ptx: str) -> str:
    """Declare the images, samplers and kernel attributes in clang's PTX as the driver does.

    Raises UnsupportedError if the PTX calls an undefined function, or uses an image in a way
    that PTX cannot express.
    """
    _check_functions_are_defined(ptx)
    kernels_by_name = {kernel.name: kernel for kernel in kernels}
    parts = []
    for part in _START_OF_ENTRY_OR_FUNCTION.split(ptx):
        if entry := _ENTRY.match(part):
            part = _bind_handles(part, kernels_by_name[entry[1]])
        parts.append(part)
    body = "".join(parts)
    if _HANDLE.search(body):
        raise UnsupportedError("it uses an image in a function that cannot be inlined")
    samplers = "".join(_declare_sampler(bits) for bits in _literal_samplers(ptx))
    body = body.replace(_END_OF_HEADER, _END_OF_HEADER + samplers, 1)
    return body + _attribute_section(kernels)


def _check_functions_are_defined(ptx: str) -> None:
    """Raise UnsupportedError if the PTX declares a function that has no definition."""
    functions = _FUNCTION.findall(ptx)
    defined = {name for name, ending in functions if ending == "{"}
    defined.add("vprintf")  # the driver provides it
    missing = {demangle(name) for name, _ in functions if name not in defined}
    if missing:
        raise UnsupportedError(
            f"it calls {', '.join(sorted(missing))}, which neither it nor the nvidia "
            "target's library of built-ins defines"
        )


def _bind_handles(entry: str, kernel: EntryPoint) -> str:
    """Replace each handle in one kernel's PTX with its parameter or literal sampler."""
    # The driver passes a buffer image by address if the kernel writes to it. The kernel
    # refers to all other images, and to samplers, by name.
    by_address = {int(number) for number in _WRITE_TO_BUFFER_IMAGE.findall(entry)}
    lines = [_bind_line(line, kernel, by_address) for line in entry.split("\n")]
    entry = "\n".join(lines)
    for position, ptx_type in kernel.opaque_parameters.items():
        declared_type = (
            f".u64 .ptr .{ptx_type}" if position in by_address else f".{ptx_type}"
        )
        entry = _redeclare_parameter(
            entry, _parameter_name(kernel, position), declared_type
        )
    return entry


def _bind_line(line: str, kernel: EntryPoint, by_address: set[int]) -> str:
    """Replace the handles in one line. `by_address` has the images that are passed by address."""
    first_handle = _HANDLE.search(line)
    if first_handle and int(first_handle[1]) in by_address:
        parameter = _symbol_for(first_handle, kernel)
        load = f".reg .u64 %image; ld.param.u64 %image, [{parameter}];"
        instruction = _HANDLE.sub("%image", line).strip()
        return f"\t{{ {load} {instruction} }}"
    return _HANDLE.sub(lambda handle: _symbol_for(handle, kernel), line)


def _symbol_for(handle: re.Match[str], kernel: EntryPoint) -> str:
    """Return the name of the parameter or literal sampler that a handle stands for."""
    number = int(handle[1])
    if number >= _FIRST_LITERAL_SAMPLER:
        return _sampler_name(number - _FIRST_LITERAL_SAMPLER)
    if number not in kernel.opaque_parameters:
        raise UnsupportedError(f"{kernel.name} makes an image or sampler out of a number")
    return _parameter_name(kernel, number)


def _parameter_name(kernel: EntryPoint, position: int) -> str:
    return f"{kernel.name}_param_{position}"


def _sampler_name(bits: int) -> str:
    return f"__clkernels_sampler_{bits}"


def _redeclare_parameter(entry: str, name: str, ptx_type: str) -> str:
    """Change the type of a kernel parameter that clang declared as a 64-bit pointer."""
    declaration = re.compile(rf"^\t\.param \.[ub]64 .* {re.escape(name)}\b", re.MULTILINE)
    entry, count = declaration.subn(f"\t.param {ptx_type} {name}", entry)
    if count != 1:
        raise UnsupportedError(f"clang declared {name} in an unknown form")
    return entry


def _literal_samplers(ptx: str) -> list[int]:
    """Return the CLK_ flags of each constant sampler, from our `__clkernels_handle_N` names."""
    numbers = sorted({int(number) for number in _HANDLE.findall(ptx)})
    return [n - _FIRST_LITERAL_SAMPLER for n in numbers if n >= _FIRST_LITERAL_SAMPLER]


def _declare_sampler(bits: int) -> str:
    """Return the PTX declaration of the literal sampler that has these CLK_ bits."""
    address_mode = bits & _ADDRESS_MODE_MASK
    if address_mode >= len(_ADDRESS_MODES) or bits > _ALL_SAMPLER_BITS:
        raise UnsupportedError(f"the sampler {bits} is not made of CLK_ constants")
    fields = [f"addr_mode_{axis} = {_ADDRESS_MODES[address_mode]}" for axis in range(3)]
    fields.append("filter_mode = linear" if bits & _LINEAR else "filter_mode = nearest")
    if not bits & _NORMALISED:
        fields.append("force_unnormalized_coords = 1")
    return f".global .samplerref {_sampler_name(bits)} = {{ {', '.join(fields)} }};\n"


def _attribute_section(kernels: list[EntryPoint]) -> str:
    """Return the PTX section from which the driver answers CL_KERNEL_ATTRIBUTES."""
    with_attributes = [kernel for kernel in kernels if kernel.attributes]
    if not with_attributes:
        return ""
    lines = [".metadata_section {"]
    for number, kernel in enumerate(with_attributes):
        lines += [
            f".metadata {number} {{",
            '\t"cl_kernel_attributes",',
            f'\t"{kernel.name}",',
            f'\t"{kernel.attributes}"',
            "}",
        ]
    lines.append("} // end of .metadata_section")
    return "\n".join(lines) + "\n"
