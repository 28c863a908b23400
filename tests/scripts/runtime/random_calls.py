"""Makes the same random calls on our Program and on pyopencl's, and returns both traces."""

import random
import warnings
from pathlib import Path

import pyopencl as cl
from pkg._clkernels import Program, origin
from prelude import answer, value_of

text = Path("cl/fill.cl").read_text()
warnings.simplefilter("ignore")
context = cl.Context(cl.get_platforms()[0].get_devices())
first, second = context.devices
SAME = "-Iin -DA -DB=2 -cl-mad-enable"
INFO = cl.program_build_info
words = iter if cl.VERSION[0] > 2025 else list  # earlier ones take no iterator
STEPS = [
    *[lambda p: p.build(SAME) is p] * 3,
    lambda p: p.build(words(SAME.split()), None, None) is p,
    lambda p: p.build(options=SAME, devices=[first]) is p,
    lambda p: p.build(SAME + " -DB=5") is p,
    lambda p: p.build("-DA") is p,
    lambda p: p.compile(SAME) is p,
    lambda p: [d.name for d in p.devices] + [p.num_devices, p.context == context],
    lambda p: p.source,
    lambda p: p.get_info(cl.program_info.SOURCE),
    lambda p: [p.kernel_names, p.num_kernels],
    lambda p: [p.get_build_info(first, what) for what in (INFO.STATUS, INFO.OPTIONS)],
    lambda p: [
        p == p,
        p != cl.Program(context, text),
        p == cl.Program.from_int_ptr(p.int_ptr),
    ],
    lambda p: hasattr(p, "other"),
    *[lambda p: p.get_build_info(first, INFO.BINARY_TYPE) == 4 and ran(p)] * 3,
]
formats = set()


def ran(program):
    formats.add(origin(program).format)
    kernel = program.fill
    value = value_of(kernel)
    while kernel.reference_count > 1:  # PoCL lets go of a finished command late
        pass
    return value


def trace(kind, seed):
    program = kind(context, text)
    seen = []
    for step in random.Random(seed).choices(STEPS, k=6):
        try:
            seen.append(step(program))
        except cl.Error as error:
            seen.append(type(error).__name__)
            if "build" in step.__code__.co_names:
                break  # what a failed build leaves is the driver's own affair
    return seen


traces = [[trace(kind, seed) for seed in range(30)] for kind in (Program, cl.Program)]
answer(traces, sorted(formats))
