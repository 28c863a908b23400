"""Builds text.cl with the options in the variable OPTIONS."""

import os
from pathlib import Path

import pyopencl as cl

context = cl.create_some_context(interactive=False)
program = cl.Program(context, Path("text.cl").read_text("utf-8"))
program.build(os.environ["OPTIONS"])
