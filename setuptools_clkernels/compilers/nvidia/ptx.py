"""Brings clang's PTX to the conventions of NVIDIA's OpenCL driver.

Each edit changes a header, a declaration or one instruction on its own.
"""

from __future__ import annotations

import re

from ...symbols import demangle
from ..errors import UnsupportedError
from .ir import EntryPoint

_ENTRY = re.compile(r"^(?:\.visible )?\.entry ([\w$]+)\(", re.MULTILINE)
_FUNCTION = re.compile(r"^\.func\s*(?:\(.*?\))?\s*([\w$]+)[^;{]*([;{])", re.MULTILINE)
# The library writes these in place of an image or a sampler: see nvidia/image.cl.
_HANDLE = re.compile(r"\b__clkernels_handle_(\d+)\b")
_LITERAL_SAMPLER = 1 << 16
_ADDRESS_MODES = ("wrap", "clamp_to_border", "clamp_to_edge", "wrap", "mirror")
_NORMALISED, _LINEAR = 8, 16  # as in nvidia/constants.h


def kernel_names(ptx: str) -> list[str]:
    return _ENTRY.findall(ptx)


def oldest_architecture(ptx: str) -> str:
    """Name the oldest architecture that has all the instructions of `ptx`.

    Earlier GPUs can convert a half, and have no other instruction for it.
    """
    computes = re.search(r"(?m)^\s*\{?\s*(?!cvt)[a-z][\w.]*\.f16(x2)?\s", ptx)
    return "sm_53" if computes else "sm_50"


def with_header(ptx: str, version: str, architecture: str) -> str:
    """Replace the version and the target of `ptx`.

    An old `.target` would also ask for that GPU's thread scheduling.
    """
    if not (header := re.search(r"(?m)^\.version \S+\n\.target sm_\w+", ptx)):
        raise UnsupportedError("the PTX has a header of an unknown form")
    return f".version {version}\n.target {architecture}{ptx[header.end() :]}"


def finish(kernels: list[EntryPoint], ptx: str) -> str:
    """Declare the images, samplers and attributes in clang's PTX as the driver does.

    Raises UnsupportedError if it calls a function that nothing defines.
    """
    functions = _FUNCTION.findall(ptx)
    defined = {"vprintf", *(name for name, ending in functions if ending == "{")}
    if missing := sorted({demangle(name) for name, _ in functions if name not in defined}):
        raise UnsupportedError(
            f"it calls {', '.join(missing)}, which neither it nor the nvidia target's "
            "library of built-ins defines"
        )
    by_name = {kernel.name: kernel for kernel in kernels}
    samplers: set[int] = set()
    body = "".join(
        _bind_images(part, by_name[entry[1]], samplers)
        if (entry := _ENTRY.match(part))
        else part
        for part in re.split(r"(?m)^(?=\.entry |\.func )", ptx)
    )
    if _HANDLE.search(body):
        raise UnsupportedError("it uses an image in a function that cannot be inlined")
    head = ".address_size 64\n"
    declarations = "".join(map(_declare_sampler, sorted(samplers)))
    return body.replace(head, head + declarations, 1) + _attribute_section(kernels)


def _bind_images(entry: str, kernel: EntryPoint, samplers: set[int]) -> str:
    """Name the parameter or the literal sampler that each constant handle stands for."""
    # The driver passes a buffer image by address if it is written, and all else by name.
    written = re.findall(rf"sust\.p\.1d_buffer\S* \[{_HANDLE.pattern}", entry)
    by_address = set(map(int, written))

    def symbol(handle: re.Match[str]) -> str:
        number = int(handle[1])
        if number >= _LITERAL_SAMPLER:
            samplers.add(number - _LITERAL_SAMPLER)
            return f"__clkernels_sampler_{number - _LITERAL_SAMPLER}"
        if number not in kernel.opaque_parameters:
            raise UnsupportedError(f"{kernel.name} makes an image or sampler of a number")
        return f"{kernel.name}_param_{number}"

    def bind(line: str) -> str:
        if not (handle := _HANDLE.search(line)) or int(handle[1]) not in by_address:
            return _HANDLE.sub(symbol, line)
        load = f".reg .u64 %image; ld.param.u64 %image, [{symbol(handle)}];"
        return f"\t{{ {load} {_HANDLE.sub('%image', line).strip()} }}"

    entry = "\n".join(map(bind, entry.split("\n")))
    for position, kind in kernel.opaque_parameters.items():
        declared = f".u64 .ptr .{kind}" if position in by_address else f".{kind}"
        name = f"{kernel.name}_param_{position}"
        pattern = rf"(?m)^\t\.param \.[ub]64 .* {re.escape(name)}\b"
        entry, count = re.subn(pattern, f"\t.param {declared} {name}", entry)
        if count != 1:
            raise UnsupportedError(f"clang declared {name} in an unknown form")
    return entry


def _declare_sampler(bits: int) -> str:
    if bits & 7 >= len(_ADDRESS_MODES) or bits >= 2 * _LINEAR:
        raise UnsupportedError(f"the sampler {bits} is not made of CLK_ constants")
    fields = [f"addr_mode_{axis} = {_ADDRESS_MODES[bits & 7]}" for axis in range(3)]
    fields.append(f"filter_mode = {'linear' if bits & _LINEAR else 'nearest'}")
    if not bits & _NORMALISED:
        fields.append("force_unnormalized_coords = 1")
    return f".global .samplerref __clkernels_sampler_{bits} = {{ {', '.join(fields)} }};\n"


def _attribute_section(kernels: list[EntryPoint]) -> str:
    entries = "".join(
        f'.metadata {number} {{\n\t"cl_kernel_attributes",\n'
        f'\t"{kernel.name}",\n\t"{kernel.attributes}"\n}}\n'
        for number, kernel in enumerate(k for k in kernels if k.attributes)
    )
    if not entries:
        return ""
    return f".metadata_section {{\n{entries}}} // end of .metadata_section\n"
