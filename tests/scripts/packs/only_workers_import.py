"""Builds programs in a pool of workers. The main process never imports pyopencl."""

import multiprocessing
import warnings

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"


def build_keeps_hash(value):
    import pyopencl as cl

    warnings.simplefilter("ignore")
    program = cl.Program(cl.create_some_context(False), FILL)
    before_build = {program}
    return program.build(f"-DVALUE={value}") in before_build


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(pool.map(build_keeps_hash, [1, 8]), flush=True)
