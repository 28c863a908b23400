"""Random kernels that do what C leaves open and drivers forgive, as real ones do.

They divide by zero and drop the result, cast out of range, leave lanes unset, compute
with late defines, and have directives that depend on their line. Each has a careful twin
that does none of the first three. It decides where the driver's own build of the careless
one draws conclusions: NVIDIA's seldom does, and those of AMD and Intel may hang for them.
"""

import os
import random
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyopencl as cl

from benchmarks import corpus

PROGRAMS = int(os.environ.get("CARELESS_PROGRAMS", 250))
KERNELS_PER_PROGRAM, ITEMS, OUTPUTS, MODES = 20, 32, 8, (0, 1, 3)
KNOWN_VALUE, OTHER_VALUES = 5, (0, 1, 3, 10, 14, 21, 30, 49)
_INTEGERS = ("int", "int", "int", "uint", "long", "ulong", "short", "uchar")
_NARROW = ("uchar", "uchar", "char", "ushort", "short")
_OUT_OF_RANGE = ("INFINITY", "FLT_MAX", "MAXFLOAT", "1e30f", "4294967296.0f")

_HEAD = """\
#ifdef CAREFUL
#define DIVIDE(T, a, op, b) ((b) == 0 || ((T)-1 < 0 && (b) == (T)-1) ? (T)0 : (a) op (b))
#define DIVIDE_LANES(V, a, op, b) ((a) op ((b) == (V)0 ? (V)1 : (b)))
#define CAST(T, x) (*(volatile global T *)own = (T)(x), *(volatile global T *)own)
#define CAST_CONSTANT(T, x) 0
#define LEADING_ZEROS clz
#define OFFSET ptrdiff_t
#define UNSET = 0
#define NO_RESULT return 0;
#else
#define DIVIDE(T, a, op, b) (a) op (b)
#define DIVIDE_LANES(V, a, op, b) (a) op (b)
#define CAST(T, x) (T)(x)
#define CAST_CONSTANT(T, x) (T)(x)
#define LEADING_ZEROS __builtin_clz
#define OFFSET size_t
#define UNSET
#define NO_RESULT
#endif
#define STRING(x) #x
#define PRAGMA(x) _Pragma(STRING(x))
#define JOIN(a, b) a##b
int positive(int x) { if (x > 0) return x; NO_RESULT }
int either(int which, int x, int y) { if (which) return x; return y; }
"""
HEADERS = {
    **{f"lines{n}.h": "// a line\n" * n for n in (1, 2, 5)},
    # Each is read twice, since it comes back to itself before its pragma.
    **{
        f"twice{n}.h": f'r += 1;\n#ifndef AGAIN{n}\n#define AGAIN{n}\n#include "twice{n}.h"\n'
        "#endif\nr *= 3;\n#pragma once\n"
        for n in range(KERNELS_PER_PROGRAM)
    },
}


class Kernel:
    """Each step is a block of statements that sets `r`."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.pick = self.random.choice

    def text(self, steps):
        blocks = (
            f"  {{ uint r = 0; {self.pick(steps)(self)}\n    out[{slot}] = r; }}\n"
            for slot in range(self.random.randrange(1, 4))
        )
        return (
            f"kernel void seed{self.seed}(global const int *ints, global const float *reals,"
            " global uint *out, int mode) {\n"
            f"  int i = get_global_id(0); out += i * {OUTPUTS};\n"
            f"  global uint *own = out + {OUTPUTS - 2};\n{''.join(blocks)}}}\n"
        )

    def integer(self):
        return f"ints[i + {self.random.randrange(32)}]"

    def real(self):
        return f"reals[i + {self.random.randrange(32)}]"

    def division(self):
        kind, a = self.pick(_INTEGERS), self.integer()
        b = self.pick([self.integer(), "mode", "i % 3", f"{self.integer()} & 3", "0", "N"])
        divide = f"{kind} q = DIVIDE({kind}, a, {self.pick('/%')}, b);"
        odd = self.pick(["b == 0", "!b", "b <= 0"]) + " || b == -1" * (kind[0] != "u")
        turns = self.pick(["3", "mode + 2"])
        return f"{kind} a = {a}, b = {b}; " + self.pick(
            [
                f"{divide} if ({odd}) q = -1; r = q;",
                f"{divide} r = {odd} ? 7 : q;",
                f"{divide} r = either({odd}, 9, q);",
                f"for (b = 0; b < {turns}; b++) {{ {divide} r += b ? q : 5; }}",
                f"b = 0; for (int j = 0; j < mode; j++) b += ints[i + j] > 0; {divide}"
                " r = b ? q : 3;",
            ]
        )

    def division_of_lanes(self):
        element, n = self.pick(["int", "uint", "long", "ushort"]), self.pick([2, 3, 4])
        kind = f"{element}{n}"
        a, b = (f"convert_{kind}(vload{n}(0, &{self.integer()}){m})" for m in ("", " & 3"))
        divided = f"DIVIDE_LANES({kind}, a, {self.pick('/%')}, b)"
        return (
            f"{kind} a = {a}, b = {b}, q = {divided};"
            f" q = select(q, ({kind})9, b == ({kind})0); r = q.x * 31 + q.s{n - 1};"
        )

    def cast(self):
        kind, lanes = self.pick(_NARROW), self.pick([2, 3, 4])
        real = f"({self.pick(['float', 'float', 'double'])})"
        casts = [f"CAST({kind}, {real}{self.real()})" for _ in range(lanes)]
        packed = "".join(f" uint c{n} = CAST(uchar, {self.real()});" for n in range(lanes))
        return self.pick(
            [
                f"{packed} r = {' | '.join(f'c{n} << {8 * n}' for n in range(lanes))};",
                f"{kind} c = {casts[0]}; r = c;",
                f"{kind} c = {casts[0]}; r = c > 100 ? c : c + 1;",
                f"*(global {kind} *)(own - 1) = {casts[0]};",
                f"r = CAST({self.pick(['int', 'uint', 'long'])}, {real}{self.real()});",
                f"float x = {self.integer()} * 4.0f; {kind} c = CAST({kind}, x);"
                " r = x >= 0 && x < 99 ? c : 1;",
            ]
        )

    def cast_of_a_constant(self):
        """Drivers differ on its value, so the first of the numbers is the lowest."""
        start = (
            f"float big = {self.pick(_OUT_OF_RANGE)}; int best = CAST_CONSTANT(int, big);"
        )
        turns = self.pick(["3", "mode + 1", "mode + i % 2 + 1"])
        return start + self.pick(
            [
                f" for (int j = 0; j < {turns}; j++) best = min(best, ints[64 + j]); r = best;",
                f" r = either(mode < 9, {self.integer()}, best);",
            ]
        )

    def unset_lanes(self):
        width = self.pick([3, 4, 4, 8])
        kind, given = f"float{width}", self.random.sample(range(width), width - 1)
        sets = "".join(f" v.s{lane} = {self.integer()} % 1000;" for lane in given)
        step = self.pick(
            [
                *("fmax(v, 0.0f)", "fmin(v, 9.0f)", "clamp(v, 0.0f, 1.0f)", "v * v + 1"),
                *(
                    "v > 0 ? v : -v",
                    "fabs(v)",
                    f"convert_{kind}(convert_int{width}(v) / 3)",
                ),
            ]
        )
        total = f"v.s{given[0]} + 2 * v.s{given[1]} + 1"
        return f"{kind} v UNSET;{sets} v = {step}; r = as_uint({total});"

    def unset_scalar(self):
        x, test = self.integer(), self.pick(["mode", "i & 1", f"{self.integer()} > 0"])
        return self.pick(
            [
                f"int x UNSET; if ({test}) x = {x}; r = either({test}, x, 4);",
                f"int x UNSET; r = either(1, {x}, x);",
                "int x UNSET; for (int j = 0; j < mode; j++) x = ints[i + j]; r = mode ? x : 2;",
                f"int x = positive({x}); r = {x} > 0 ? x : 6;",
                f"int x UNSET; if ({test}) x = {x}; if (x > 3) r = 1; if (!({test})) r = 8;",
            ]
        )

    def pointer(self):
        """One that is outside its array on the way, or wraps around."""
        return self.pick(
            [
                "OFFSET back = -(size_t)mode; global const int *p = ints + 8, *q = p + back;"
                " r = *q + (q < p);",
                "int a[4] = {1, 2, 3, i}, *p = a - 1; r = p[1 + mode];",
                f"r = LEADING_ZEROS({self.integer()} & 1) == 31;",
            ]
        )

    def directive(self):
        skipped, k = self.pick([1, 2, 5]), self.random.randrange(3)
        return self.pick(
            [
                f'\n#if 0\n#include "lines{skipped}.h"\n#elif __LINE__ % 3 == {k}\nr = 1;\n'
                "#else\nr = __LINE__;\n#endif",
                f'\n#include "twice{self.seed % KERNELS_PER_PROGRAM}.h"',
                f'\n#undef NAME\n#define NAME "__opencl_c_{self.pick(["images", "fp64"])}"\n'
                "r = sizeof(NAME);",
                "{\n#undef SWITCH\n#define SWITCH(x) PRAGMA(OPENCL x OFF)\n"
                f"SWITCH(JOIN(FP_CON, TRACT)) float x = {self.integer()} % 1000;"
                " r = as_uint(x * 0.1f - 1.0f); }",
            ]
        )

    def late_arithmetic(self):
        n = self.pick(
            [
                *("N", "N", "min(N, 40)", "(i * N + 21)", "table[N & 1]"),
                *(
                    "(N > 9 ? 21 : 10)",
                    "(N > 5 ? 10.0f : 20.0f)",
                    "(N < 9 ? 21.0f : 10.0f)",
                ),
            ]
        )
        early = self.pick(
            [
                f"ceil({n} * 0.1f - 1.0f)",
                f"ceil({n} / 7.0f)",
                f"floor(sqrt((float){n} * {n}))",
            ]
        )
        return "int table[] = {10, 21}; " + self.pick(
            [
                f"r = (int){early};",
                f"for (int j = 0; j < N; j++) r += (int){early};",
                f"if (N == 21 || N == 10) r = (int){early};",
                f"if (i == N) r = (int){early.replace(n, 'i')};",
                f"if (i - N == 0) r = (int){early.replace(n, 'i')};",
                "for (int j = 0; j <= N; j++) r += (int)ceil(j / 7.0f);",
                f"r = (int)floor(({self.integer()} & 7) * 21.0f / (N + 7));",
                # These have the same bits whoever works them out.
                f"r = as_uint({self.integer()} % 1000 * (float)N + 0.5f);",
                "r = (int)(N * 0.1f) + as_uint(N + 0.1f);",
                "float s = 0; for (int j = 0; j < N; j++) s += ints[j] % 9; r = as_uint(s);",
            ]
        )


_STEPS = (
    *(Kernel.division, Kernel.division, Kernel.division_of_lanes, Kernel.pointer),
    *(Kernel.cast, Kernel.cast, Kernel.unset_lanes, Kernel.unset_scalar, Kernel.directive),
)


def _steps_of(seed):
    return _STEPS + (Kernel.cast_of_a_constant,) * 9 * (seed % 10 == 9)


def entries(programs=PROGRAMS):
    """Late arithmetic has programs of its own, as it may leave one to a source build."""

    def entry(name, seeds, steps_of):
        text = _HEAD + "".join(Kernel(seed).text(steps_of(seed)) for seed in seeds)
        return corpus.Entry(name, text, [f"-DN={KNOWN_VALUE}"], [f"seed{n}" for n in seeds])

    found = []
    for number in range(programs):
        seeds = range(number * KERNELS_PER_PROGRAM, (number + 1) * KERNELS_PER_PROGRAM)
        found.append(entry(f"careless{number}", seeds, _steps_of))
        found.append(entry(f"late{number}", [number], lambda _: [Kernel.late_arithmetic]))
    return found


def write_project(folder, programs):
    _write_headers(corpus.write_project(folder, programs, "late-defines = ['N']"))
    return folder


def late_values(entry):
    """A new value, and then the known one, for a program that must know it to compile."""
    return [{"N": random.Random(entry.name).choice(OTHER_VALUES)}, {"N": KNOWN_VALUE}]


def check(entry, program, queue, **defines):
    ints, reals = _inputs()
    # A driver optimises SPIR-V itself, and does with a cast what it does from source: its
    # value out of range follows the work-group's size, and a constant's may cost the kernel.
    if leaves_casts_open := bool(queue.device.il_version):
        reals = reals.clip(0, 127)
    copied = cl.mem_flags.COPY_HOST_PTR
    inputs = [cl.Buffer(queue.context, copied, hostbuf=array) for array in (ints, reals)]
    oracles = ["careless", "careful"]
    if queue.device.platform.name != "NVIDIA CUDA":
        oracles.reverse()
    from_source = cache(partial(source_build, entry, defines, queue.context))
    for name in entry.kernels:
        if leaves_casts_open and "CAST_CONSTANT" in _text_of(name, entry):
            continue
        ours, agrees = _results(cl.Kernel(program, name), queue, inputs), False
        for oracle in oracles:
            agrees |= ours == _results(cl.Kernel(from_source(oracle), name), queue, inputs)
            if agrees.all():
                is_first = oracle == oracles[0]
                yield (
                    name,
                    "cases passed" if is_first else f"cases as the {oracle} build only",
                )
                break
        else:
            yield name, "wrong"


def _text_of(kernel, entry):
    return entry.text.partition(f" {kernel}(")[2].partition("kernel void")[0]


def source_build(entry, defines, context, kind):
    with tempfile.TemporaryDirectory() as folder:
        _write_headers(Path(folder))
        options = ["-I", folder, f"-DN={defines['N']}", f"-D{kind.upper()}"]
        return cl.Program(context, entry.text).build(options)


def _write_headers(folder):
    for name, text in HEADERS.items():
        (folder / name).write_text(text)


def _inputs():
    chooser = np.random.default_rng(0)
    ints = chooser.choice([0, 0, 0, 1, -1, -1, 2, 7, -300, 2**31 - 1, -(2**31)], 128)
    ints[1::3] = chooser.integers(-(2**31), 2**31, len(ints[1::3]))
    ints[64] = -(2**31)
    edges = [238.4, 272, 8, -3.5, 0.5, 255.9, 40000, 70000, -200, 3e9, -1e20, np.inf]
    return np.int32(ints), np.float32(chooser.choice(edges, 128))


def _results(kernel, queue, inputs):
    """Without the last two words of each work-item, which the careful twin casts through."""
    found = np.full((len(MODES), ITEMS, OUTPUTS), 0xABABABAB, np.uint32)
    for mode, own in zip(MODES, found, strict=True):
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=own)
        kernel(queue, (ITEMS,), (ITEMS,), *inputs, buffer, np.int32(mode))
        cl.enqueue_copy(queue, own, buffer)
    return found[..., :-2]
