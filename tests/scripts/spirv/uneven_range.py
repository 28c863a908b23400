"""Launches 10 work-items in groups of 4, and answers with the count or the error."""

import numpy as np
import pyopencl as cl
import pyopencl.array
from pkg._clkernels import load_kernel, origin
from prelude import answer

kernel = load_kernel("fill")
queue = cl.CommandQueue(kernel.context)
count = cl.array.to_device(queue, np.zeros(1, "i4"))
try:
    kernel(queue, (10,), (4,), count.data)
    answer(origin(kernel).format, int(count.get()[0]))
except cl.Error as error:
    answer(origin(kernel).format, cl.status_code.to_string(error.code))
