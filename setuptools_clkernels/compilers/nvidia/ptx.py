"""Brings clang's PTX to the conventions of NVIDIA's OpenCL driver."""

from __future__ import annotations

import re
from collections import defaultdict

from ..base import UnsupportedError
from ..clang.tool import demangle
from .ir import EntryPoint

_ENTRY = re.compile(r"^\.entry ([\w$]+)\(", re.MULTILINE)
_FUNCTION = re.compile(r"^\.func\s*(?:\(.*?\))?\s*([\w$]+)[^;{]*([;{])", re.MULTILINE)
_IMAGE_USE = re.compile(
    r"\b(?P<head>(?:tex|txq|suq|sust)\.[^;\[]*\[)(?P<image>%rd\d+)"
    r"(?:, (?P<sampler>%rd\d+))?"
)
_ADDRESS_MODES = ("wrap", "clamp_to_border", "clamp_to_edge", "wrap", "mirror")
_NORMALISED, _LINEAR = 8, 16  # as in opencl_types.h


def kernel_names(ptx: str) -> list[str]:
    return _ENTRY.findall(ptx)


def without_comments(ptx: str) -> str:
    return re.sub(r"[ \t]*//.*", "", ptx[ptx.index(".version") :])


def split_functions(ptx: str) -> list[str]:
    """The text before the first function, then each function."""
    return re.split(r"(?m)^(?=\.entry |\.func )", ptx)


def calls_printf(ptx: str) -> bool:
    return bool(re.search(r"\bvprintf\b", ptx))


def retarget(ptx: str, architecture: str) -> str:
    """An old `.target` would also ask for that GPU's thread scheduling."""
    ptx = ptx.replace(".version 6.3", ".version 8.8", 1)
    return ptx.replace(".target sm_50", f".target {architecture}", 1)


def finish(ptx: str, kernels: list[EntryPoint]) -> str:
    functions = _FUNCTION.findall(ptx)
    defined = {"vprintf", *(name for name, ending in functions if ending == "{")}
    if missing := sorted({demangle(name) for name, _ in functions if name not in defined}):
        raise UnsupportedError(
            f"it calls {', '.join(missing)}, which neither it nor the nvidia target's "
            "library of OpenCL C 1.2 built-ins defines"
        )
    by_name = {kernel.name: kernel for kernel in kernels}
    samplers: set[int] = set()
    body = "".join(
        _bind_images(part, by_name[entry[1]], samplers)
        if (entry := _ENTRY.match(part))
        else part
        for part in split_functions(ptx)
    )
    head = ".address_size 64\n"
    declarations = "".join(map(_declare_sampler, sorted(samplers)))
    return body.replace(head, head + declarations, 1) + _attribute_section(kernels)


def _bind_images(entry: str, kernel: EntryPoint, samplers: set[int]) -> str:
    """Replace each handle in a register with the parameter or literal that it holds."""
    sources: dict[str, set[str]] = defaultdict(set)
    assignments = r"\b(?:ld\.param|mov)\.[bu]64\s+(%rd\d+), \[?([^\];]+)\]?;"
    for register, source in re.findall(assignments, entry):
        sources[register].add(source)
    parameters = {
        f"{kernel.name}_param_{position}": kind
        for position, kind in kernel.opaque_parameters.items()
    }
    by_address: set[str] = set()

    def resolve(register: str) -> str:
        origins, seen, pending = set(), set(), [register]
        while pending:
            if (name := pending.pop()) in sources and name not in seen:
                seen.add(name)
                pending += sources[name]
            elif name not in seen:
                origins.add(name)
        origin = origins.pop() if len(origins) == 1 else ""
        if origin.isdecimal():
            samplers.add(int(origin))
            return f"__clkernels_sampler_{origin}"
        if origin not in parameters:
            raise UnsupportedError(f"{kernel.name} picks an image or sampler at run time")
        return origin

    def bind(use: re.Match[str]) -> str:
        image = resolve(use["image"])
        if image in by_address:
            return use[0]
        sampler = f", {resolve(use['sampler'])}" if use["sampler"] else ""
        return f"{use['head']}{image}{sampler}"

    # The driver passes a buffer image for writing by address, and all others by name.
    for use in _IMAGE_USE.finditer(entry):
        if ".1d_buffer" in use["head"]:
            by_address.add(resolve(use["image"]))
    entry = _IMAGE_USE.sub(bind, entry)
    for parameter, kind in parameters.items():
        name = re.escape(parameter)
        declared = f".u64 .ptr .{kind}" if parameter in by_address else f".{kind}"
        entry = re.sub(
            rf"\.param \..* ({name})\b", rf".param {declared} \1", entry, count=1
        )
        if parameter not in by_address:
            entry = re.sub(rf".*ld\.param.*\[{name}\];\n", "", entry)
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
