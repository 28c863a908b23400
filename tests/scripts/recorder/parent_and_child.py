"""Builds and launches a program with a header, here and in a child process.

The arguments are the include folder, the launch size, and 1 in the parent or 0 in the child.
"""

import os
import subprocess
import sys

import pyopencl as cl
import pyopencl.array
from pkg._clkernels import Program, origin

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"

folder = os.path.abspath(sys.argv[1])  # noqa: PTH100  (it must not follow links)
size = int(sys.argv[2])
depth = int(sys.argv[3])

context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = Program(context, '#include "h.h"\n' + FILL)
kernel = program.build(["-I", folder, f"-DDEPTH={depth}"]).fill
kernel(queue, (size,), None, cl.array.empty(queue, size, "i4").data).wait()
if depth:
    subprocess.run([sys.executable, *sys.argv[:3], "0"], check=True)
    print("FORMAT", origin(kernel).format)
    os._exit(3)  # no exit handler runs
