"""Runs the kernel `fill`, which writes the value and the size of each name in NAMES."""

import json
import os

import pyopencl as cl
import pyopencl.array
from pkg._clkernels import load_kernel
from prelude import answer

names = json.loads(os.environ["NAMES"])
kernel = load_kernel("fill")
queue = cl.CommandQueue(kernel.context)
out = cl.array.empty(queue, (len(names), 2), float)
kernel(queue, (1,), None, out.data)
answer(dict(zip(names, out.get().tolist(), strict=True)))
