"""Loads a kernel in contexts that are then dropped, and counts their references."""

import gc
import time

import pyopencl as cl
from pkg._clkernels import load_kernel, load_program, origin
from prelude import answer, value_of

gc.disable()
results = []
for _ in range(3):
    context = cl.create_some_context(False)
    watcher = cl.Context.from_int_ptr(context.int_ptr)
    kernel = load_kernel("fill", context)
    assert load_program("fill", watcher).int_ptr == kernel.program.int_ptr
    vars(watcher).clear()
    result = [origin(kernel).format, value_of(kernel)]
    del kernel, context
    # PoCL's worker lets go of a finished command after it wakes the caller.
    deadline = time.monotonic() + 20
    while watcher.reference_count > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    results.append([*result, watcher.reference_count])
answer(results)
