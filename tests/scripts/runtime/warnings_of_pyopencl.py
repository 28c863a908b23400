"""Provokes pyopencl's warnings, and returns the files that they name."""

import os
import warnings
from pathlib import Path

import pyopencl as cl
from pkg._clkernels import Program, default_context, patch_pyopencl
from prelude import answer

kind = Program if os.environ["CLASS"] == "Program" else cl.Program
patch_pyopencl()
context = default_context()


def new():
    return kind(context, Path("cl/fill.cl").read_text())


with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    new().get_info(cl.program_info.NUM_DEVICES)
    new().get_build_info(context.devices[0], cl.program_build_info.STATUS)
    new().compile("-DVALUE=1")
    hash(new())
    program = new().build("-DVALUE=7")
    kernels = [program.fill, program.fill]
answer([own.filename for own in caught])
