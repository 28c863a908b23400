"""Builds the text in $TEXT, then tries `load_kernel`, in a checkout without the plugin."""

import os

import pyopencl as cl
from pkg._clkernels import ClKernelsError, Program, load_kernel, origin, patch_pyopencl
from prelude import answer, value_of

patch_pyopencl()
context = cl.create_some_context(False)  # Intel's CPU driver needs this to stay alive
kernel = Program(context, os.environ["TEXT"]).build("-DVALUE=3").fill
try:
    load_kernel("fill")
except ClKernelsError as error:
    answer([origin(kernel).format, value_of(kernel)], str(error))
