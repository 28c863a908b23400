"""Builds each argument as a program, and goes on if the driver refuses one."""

import contextlib
import sys

import pyopencl as cl

context = cl.create_some_context(False)
for text in sys.argv[1:]:
    with contextlib.suppress(cl.Error):
        cl.Program(context, text).build([""])
