"""Launches one kernel with each global size from 1 to the argument."""

import sys

import pyopencl as cl

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"

context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 400)
kernel = cl.Program(context, FILL).build("-DVALUE=1").fill
for size in range(1, int(sys.argv[1]) + 1):
    kernel(queue, (size,), None, out).wait()
