"""What SPIR-V saves against source, and on Intel's GPUs how the machine code compares.

The programs are the corpus, and a half of darktable's files that had no part in any
choice for this target.
"""

import io
import re
from statistics import geometric_mean
from time import perf_counter

from elftools.elf.elffile import ELFFile

from . import corpus_load, darktable
from .support import import_loader, in_fresh_process, ms, print_table

NOTICEABLE = 1.05


def prepare():
    def other_half():
        return darktable.entries(held_out=False)

    return {
        "darktable": corpus_load.prepare("spirv", "spirv/darktable", other_half),
        "corpus": corpus_load.prepare("spirv", "spirv/corpus"),
    }


def build_all(folder):
    """For each program that builds: its format, the seconds, and its kernels' code."""
    import pyopencl as cl

    context, loader = cl.create_some_context(interactive=False), import_loader(folder)
    cl.Program(context, "kernel void start() {}").build()  # this loads the compiler
    results = {}
    for entry in corpus_load.entries(folder):
        start = perf_counter()
        try:
            program = loader.Program(context, entry.text).build(entry.options)
        except cl.RuntimeError:  # it needs doubles, say
            continue
        seconds = perf_counter() - start
        kernels = machine_code(program.binaries[0])
        results[entry.name] = loader.origin(program).format, seconds, kernels
    return results


def machine_code(binary):
    """For each kernel of a zebin: its size in bytes, its SIMD width and its scratch bytes."""
    elf = binary.startswith(b"\x7fELF") and ELFFile(io.BytesIO(binary))
    if not (info := elf and elf.get_section_by_name(".ze_info")):
        return {}
    symbols = elf.get_section_by_name(".symtab")
    listing = re.split(r"(?m)^(?:functions|kernels_misc_info):", info.data().decode())[0]
    kernels = {}
    for name, fields in re.findall(r"(?ms)^  - name: +(\w+)(.*?)(?=^  - name|\Z)", listing):
        if found := symbols.get_symbol_by_name(name):
            width = int(re.search(r"simd_size: +(\d+)", fields)[1])
            scratch = re.findall(r"usage: +\w+_space\s+size: +(\d+)", fields)
            kernels[name] = found[0]["st_size"], width, sum(map(int, scratch))
    return kernels


def compare(name, folder):
    source, ours = (
        in_fresh_process(build_all, folder, CLKERNELS_FORMATS=formats)
        for formats in ("source", "spirv,source")
    )
    programs = [program for program in source if ours[program][0] == "spirv"]
    before, after = (sum(side[p][1] for p in programs) for side in (source, ours))
    row = [name, len(programs), ms(before), ms(after), f"{1 - after / before:.0%}"]
    pairs = {
        f"{program}.{kernel}": (code, ours[program][2][kernel])
        for program in programs
        for kernel, code in source[program][2].items()
    }
    if not pairs:
        return [*row, *"-----"]
    sizes = {kernel: new[0] / old[0] for kernel, (old, new) in pairs.items()}
    larger = {kernel for kernel, ratio in sizes.items() if ratio > NOTICEABLE}
    narrower = {kernel for kernel, (old, new) in pairs.items() if new[1] < old[1]}
    more_scratch = {kernel for kernel, (old, new) in pairs.items() if new[2] > old[2]}
    for kernel in sorted(larger | narrower | more_scratch):
        print(kernel, "size, SIMD width and scratch: {} -> {}".format(*pairs[kernel]))
    ratios = list(sizes.values())
    spread = f"{geometric_mean(ratios):.2f}x, {min(ratios):.2f} to {max(ratios):.2f}"
    return [*row, len(pairs), spread, len(larger), len(narrower), len(more_scratch)]


def measure(folders):
    header = ["programs", "count", "from source", "from SPIR-V", "saved", "kernels"]
    header += ["size of the code", "over 5% larger", "narrower SIMD", "more scratch"]
    print_table(header, [compare(name, folder) for name, folder in folders.items()])
