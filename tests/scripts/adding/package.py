"""A package that knows nothing of prebuilt code."""

from __future__ import annotations

import functools

SOURCE = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }"


@functools.cache
def context():
    import pyopencl as cl

    return cl.create_some_context(interactive=False)


def build(value):
    import pyopencl as cl

    return cl.Program(context(), SOURCE).build(f"-DVALUE={value}")
