"""Builds one program of each of four packages, and one that none of them has."""

import importlib
import os
from pathlib import Path

import old._clkernels as old_loader
import pkg._clkernels as new_loader
import pyopencl as cl
from prelude import answer, value_of

for package in os.environ["ORDER"].split():
    importlib.import_module(f"{package}._clkernels").patch_pyopencl()
context = cl.create_some_context(interactive=False)
text = Path("cl/fill.cl").read_text()
programs = [cl.Program(context, f"#include <h.h>\n{text}").build("-Iin -DN=4")]
programs += [cl.Program(context, text).build(f"-DVALUE={n}") for n in (40, 7, 50, 60)]
answer(
    [
        [
            value_of(built.fill),
            old_loader.origin(built).format,
            new_loader.origin(built).format,
        ]
        for built in programs
    ]
)
