"""Returns whether a launch with work-groups of unequal sizes is refused."""

import os
import sys

import pyopencl as cl
from pkg._clkernels import load_kernel
from prelude import answer

kernel = load_kernel("fill")
queue = cl.CommandQueue(kernel.context)
buffer = cl.Buffer(kernel.context, 0, 64)
try:
    event = kernel(queue, (10,), (4,), buffer)
except cl.LogicError:
    answer(True)
else:
    answer(False)
sys.stdout.flush()
os._exit(0)  # the simulation never finishes a launch
