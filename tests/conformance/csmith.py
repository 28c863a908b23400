"""Turns csmith's random C programs into kernels that write a checksum."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl

from benchmarks.corpus import Entry

SEEDS = range(2000, 2500)
_HEADERS = "-I/usr/include/csmith"
_OPTIONS = "--no-consts --no-bitfields --no-packed-struct --no-argc --max-funcs 4"
_OPTIONS += " --max-array-len-per-dim 4 --max-block-depth 4"
# Pointers in arrays and structs would leave SPIR-V nothing to compile.
_ONLY_POINTERS = "--no-global-variables --no-arrays --no-unions --no-structs"
_PRELUDE = "".join(
    f"typedef {name} int{bits}_t; typedef u{name} uint{bits}_t;\n"
    for name, bits in (("char", 8), ("short", 16), ("int", 32), ("long", 64))
)
_PRELUDE += "#define transparent_crc(value, n, p) sum = (sum ^ (value)) * 1099511628211UL\n"
_GLOBAL = re.compile(r"^static (.*?\b(g_\d+)\b[^=]*) = (.*?);", re.MULTILINE)


def entries():
    prelude, found = _PRELUDE + _safe_arithmetic(), []
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            options = f"{_OPTIONS} {'--no-pointers' if seed % 3 else _ONLY_POINTERS}"
            text = _output(["csmith", "-s", str(seed), *options.split()], cwd=folder)
            if len(text) < 60_000 and _ends_soon(text, Path(folder, "program")):
                # `long long` has 128 bits in OpenCL C.
                kernel = re.sub(r"(?<=[0-9A-FU])LL\b", "L", prelude + _as_kernel(text))
                found.append(Entry(f"seed{seed}", kernel, [], []))
    return found


def check(entry, program, queue):
    plain = cl.Program(queue.context, entry.text).build()
    same = _checksum(program, queue) == _checksum(plain, queue)
    yield "checksum", "cases passed" if same else "wrong"


def _checksum(program, queue):
    found = np.zeros(1, np.uint64)
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, found.nbytes)
    cl.Kernel(program, "checksum")(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, found, buffer)
    return found[0]


def _output(command, **options):
    return subprocess.check_output(command, text=True, **options)


def _safe_arithmetic():
    """csmith's own integer functions, which avoid undefined behaviour."""
    command = ["gcc", "-E", "-P", _HEADERS, "-imacros", "stdint.h", "-imacros", "limits.h"]
    command += ["-DSTATIC=static", "-DLOG_INDEX=", "-DLOG_EXEC=", "-DUNDEFINED(x)=(x)"]
    command += ["-DFUNC_NAME(x)=safe_##x", "-"]
    return _output(command, input="#include <safe_math.h>").partition("static float")[0]


def _ends_soon(text, executable):
    _output(["gcc", "-w", _HEADERS, "-xc", "-", "-o", executable], input=text)
    try:
        _output([executable], timeout=0.2)
    except subprocess.TimeoutExpired:
        return False
    return True


def _as_kernel(text):
    """OpenCL C 1.2 has no global variables, so each function takes a struct of them."""

    def between(start, end):
        return text.partition(start)[2].partition(end)[0]

    variables = _GLOBAL.findall(between("/* --- GLOBAL", "/* --- FORWARD"))
    functions = between("DECLARATIONS --- */\nstatic", "int main")
    functions = re.sub(r"(func_\d+)\(", r"\1(all, ", "static" + functions)
    functions = re.sub(r"(?m)^(static .*?\()all", r"\1struct All *all", functions)
    fields = "".join(f"{declaration};\n" for declaration, _, _ in variables)
    names = "".join(f"#define {name} (all->{name})\n" for _, name, _ in variables)
    start = "".join(
        f"{{ {declaration.replace(name, 'first')} = {value}; for (i = 0; i < sizeof first;"
        f" i++) ((uchar *)&{name})[i] = ((uchar *)&first)[i]; }}\n"
        for declaration, name, value in variables
    )
    returns_a_number = re.search(r"int\d+_t +func_1\(", text)
    summing = re.sub(r".*printf.*\n", "", between("    func_1();", "platform_main_end"))
    return (
        f"{between('__undefined;', '/* --- GLOBAL')}struct All {{ int unused; {fields}}};\n"
        f"{names}{re.sub(r', (void)?[)]', ')', functions)}"
        "kernel void checksum(global ulong *out) {\n"
        f"struct All own, *all = &own; ulong sum = 1; int i, j, k;\n{start}"
        f"{'sum = ' if returns_a_number else ''}func_1(all);{summing}*out = sum; }}\n"
    )
