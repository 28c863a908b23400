"""Builds the kernel `fill` through each of the loader's interfaces."""

from pathlib import Path

import pyopencl as cl
from pkg._clkernels import (
    Program,
    default_context,
    load_kernel,
    load_program,
    origin,
    patch_pyopencl,
)
from prelude import answer, value_of

context = default_context()
text = Path("cl/fill.cl").read_text()
kernels = [
    load_kernel("fill"),
    load_program("fill").fill,
    Program(context, text).build("-DVALUE=7").fill,
]
patch_pyopencl()
program = cl.Program(context, text).build("-DVALUE=7")
kernels.append(program.fill)
missed = Program(context, text).build("-DVALUE=7").build("-DVALUE=8")
results = [[origin(kernel).format, value_of(kernel)] for kernel in kernels]
answer(results, str(origin(kernels[0])), value_of(missed.fill))
