"""Launches a kernel. The arguments are the work-group size and the define VALUE."""

import sys

import pyopencl as cl

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"

group_size, value = sys.argv[1:]
context = cl.create_some_context(False)
kernel = cl.Program(context, FILL).build(f"-DVALUE={value}").fill
out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 256)
kernel(cl.CommandQueue(context), (64,), (int(group_size),), out).wait()
