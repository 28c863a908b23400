"""Builds the same program twice, releases the first, and runs the second."""

import warnings
from pathlib import Path

import pyopencl as cl
from prelude import value_of

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"

warnings.filterwarnings("ignore", module="pytools")  # it warns with pyopencl 2025.1
context = cl.create_some_context(interactive=False)
first = cl.Program(context, FILL).build("-DVALUE=1")
second = cl.Program(context, FILL).build("-DVALUE=1")
del first
folder_count = len(list(Path("pocl").glob("*/*/program.bc")))
print("folders", folder_count, "value", value_of(second.fill))
