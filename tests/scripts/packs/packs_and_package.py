"""Builds three programs by text and loads one by name. Answers with formats and results."""

import pyopencl as cl
from pkg._clkernels import default_context, load_kernel, origin, patch_pyopencl
from prelude import answer, value_of

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"

patch_pyopencl()
programs = [cl.Program(default_context(), FILL).build(f"-DVALUE={n}") for n in (1, 7, 3)]
kernels = [program.fill for program in programs]
kernels.append(load_kernel("fill", defines={"VALUE": 5}))
answer([[origin(kernel).format, value_of(kernel)] for kernel in kernels])
