"""Defines `built`, which builds the declared text with any options and runs it."""

from pathlib import Path

from pkg._clkernels import Program, default_context, origin
from prelude import value_of

context = default_context()
text = Path("cl/fill.cl").read_text()


def built(options, text=text, kind=Program):
    program = kind(context, text).build(options)
    kernel = program.fill
    # Our kernels know their origin by themselves. On Intel's CPU driver, those of
    # pyopencl's class need their program kept.
    if kind is Program:
        del program
    return [origin(kernel).format, value_of(kernel)]
