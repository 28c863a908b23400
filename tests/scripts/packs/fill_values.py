"""Builds and runs one program for each argument, which is the define VALUE."""

import sys
import warnings

import pyopencl as cl
from prelude import value_of

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"

sys.excepthook = lambda *_: None
warnings.filterwarnings("ignore", module="pytools")  # it warns with pyopencl 2025.1
context = cl.create_some_context(interactive=False)
for value in sys.argv[1:]:
    program = cl.Program(context, FILL).build(f"-DVALUE={value}")
    print("value", value_of(program.fill))
