"""Checks that setuptools_clkernels cannot be imported, and uses pyopencl's arrays."""

import sys

import pyopencl as cl
import pyopencl.array

assert sys.modules["setuptools_clkernels"] is None
queue = cl.CommandQueue(cl.create_some_context(False))
result = cl.array.zeros(queue, 9, "f4") + 1
result.get()  # PoCL crashes if the process exits while a kernel runs
