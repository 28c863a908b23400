"""Seeded programs that use late defines, and values in every spelling to run them with."""

import random

import numpy as np
import pyopencl as cl

from benchmarks import corpus

KNOWN = {
    "INT": "12",
    "UINT": "7u",
    "LONG": "5000000000",
    "ULONG": "3UL",
    "FLOAT": "1.5f",
    "DOUBLE": "0.25",
}
# Others of the same type. The last of each is not, and must build from source.
SPELLINGS = {
    "INT": [
        "0",
        "1",
        "65536",
        "0x7f",
        "017",
        "-3",
        "+4",
        "(9)",
        "(-2147483600)",
        "2147483648",
    ],
    "UINT": ["0U", "4294967295u", "0xffffffff", "-1u", "020000000000", "7"],
    "LONG": ["1L", "-2147483648", "0x100000000", "9223372036854775807", "-5l", "(2+3)"],
    "ULONG": ["0lu", "0xffffffffffffffff", "18446744073709551615U", "5000000000u", "3u"],
    "FLOAT": [
        "0.1f",
        "-0.f",
        "1e10F",
        ".5f",
        "0x1.8p3f",
        "(-2.5e-3f)",
        "16777215.f",
        "0.1",
    ],
    "DOUBLE": ["0.1", "1e-300", "-3.", "0x1p-1074", "1E+5", "(2.0)", "2"],
}
INTEGER_USES = [
    "{}",
    "-{}",
    "sizeof({})",
    "sizeof {}",
    "{} < 0",
    "{} > -1",
    "i ^ {}",
    "~{} >> 3",
    "(ulong){} * i",
    "i / (({} & 255) + 1)",
    "TWICE({})",
    "as_uchar4((int){}).y",
    "((long2){}).y",
    "sum({} & 15)",
    "table[{} & 3]",
    "as_int(convert_float({} & 0xffff) + 0.1f)",
    "!{} + 2 * (i - {} > 5)",
]
REAL_USES = [
    "as_long((double){})",
    "as_long((double)-{})",
    "sizeof({})",
    "as_long((double)({} * i))",
    "as_long((double)(i - {}))",
    "{} > i",
    "as_long(fmax((double){}, 1.0))",
    "as_int((float){})",
    "as_int(3.f * (1 + fabs((float){})))",
]
_HEAD = """
#define TWICE(x) ((x) ^ (x) << 1)
constant int table[] = {3, 5, 7, 11};
long sum(int n) { long total = 0; for (int k = 0; k < n; k++) total += k * k; return total; }
"""
USES, PROGRAMS, VALUE_SETS = 40, 3, 8


def program(seed, values):
    """Text and options, with half of the defines in each."""
    chooser = random.Random(seed)
    in_text = chooser.sample(sorted(KNOWN), 3)
    text = "".join(f"#define {name}  {values[name]} // set by Python\n" for name in in_text)
    text += _HEAD + "kernel void k(global long *out) { int i = get_global_id(0);\n"
    for slot in range(USES):
        name = chooser.choice(sorted(KNOWN))
        use = chooser.choice(REAL_USES if name in ("FLOAT", "DOUBLE") else INTEGER_USES)
        text += f"  out[i * {USES} + {slot}] = {use.replace('{}', name)};\n"
    return text + "}\n", [f"-D{n}={v}" for n, v in values.items() if n not in in_text]


def write_project(folder):
    entries = [corpus.Entry(f"late{n}", *program(n, KNOWN), []) for n in range(PROGRAMS)]
    return corpus.write_project(folder, entries, f"late-defines = {sorted(KNOWN)}")


def prebuilt_values(seed):
    """The known values, and then sets of others that the same code must serve."""
    others = [
        {n: own[(turn + seed) % (len(own) - 1)] for n, own in SPELLINGS.items()}
        for turn in range(VALUE_SETS)
    ]
    return [KNOWN, *others]


def differences(loader, queue, expected_format):
    chooser, found = random.Random(0), []
    for seed in range(PROGRAMS):
        sets = [(values, True) for values in prebuilt_values(seed)]
        sets += [
            ({**KNOWN, n: SPELLINGS[n][-1]}, False)
            for n in chooser.sample(sorted(KNOWN), 2)
        ]
        for values, is_prebuilt in sets:
            text, options = program(seed, values)
            ours, theirs = (
                kind(queue.context, text).build(options)
                for kind in (loader.Program, cl.Program)
            )
            if loader.origin(ours).format != (expected_format if is_prebuilt else "source"):
                found.append(f"{values}: {loader.origin(ours)}")
            else:
                uses = differing_uses(text, ours, theirs, queue)
                found += [f"{values}: {use}" for use in uses]
    return found


def differing_uses(text, ours, theirs, queue):
    """The lines of `text` for which two builds of it give different results."""
    slots = np.flatnonzero(_run(ours, queue) != _run(theirs, queue)) % USES
    uses = [line for line in text.splitlines() if line.startswith("  out[")]
    return [uses[slot] for slot in set(slots)]


def _run(built, queue):
    result = np.zeros(4 * USES, np.int64)
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, result.nbytes)
    cl.Kernel(built, "k")(queue, (4,), None, buffer)
    cl.enqueue_copy(queue, result, buffer)
    return result
