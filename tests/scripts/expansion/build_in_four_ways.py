"""Builds the kernel `fill` in four ways, and answers with the format and the result of each."""

from pathlib import Path

import pyopencl as cl
from pkg._clkernels import Program, default_context, load_kernel, origin
from prelude import answer, value_of

source = Path("cl/fill.cl").read_text("utf-8")
kernels = [
    cl.Program(default_context(), source).build("-Icl").fill,
    Program(default_context(), source).build("-Icl").fill,
    load_kernel("fill", defines={}),
    load_kernel("fill", defines={"out": "o"}),  # this define was not prebuilt
]
answer([[origin(kernel).format, value_of(kernel)] for kernel in kernels])
