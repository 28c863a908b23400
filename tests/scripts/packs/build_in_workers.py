"""Builds two programs in a pool of workers. The argument is the pool's start method."""

import multiprocessing
import sys

import pkg._clkernels

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"


def build(value):
    import pyopencl as cl

    cl.Program(cl.create_some_context(False), FILL).build(f"-DVALUE={value}")


pkg._clkernels.patch_pyopencl()
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(build, [7, 8])
