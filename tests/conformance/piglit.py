"""Runs piglit's cases from artifacts, and from source where an artifact fails one."""

import contextlib
from functools import cache

import numpy as np
import pyopencl as cl

from benchmarks.support import is_from_driver
from tests.conformance import piglit_files

entries = piglit_files.entries


def outputs(case, program, queue):
    kernel = cl.Kernel(program, case.settings["kernel_name"])
    given = {}
    for index, argument in {**case.outputs, **case.inputs}.items():
        values = argument.values
        if argument.kind == "local":
            values = cl.LocalMemory(values.nbytes)
        elif argument.kind == "buffer":
            start = values if index in case.inputs else np.zeros_like(values)
            padded = start.tobytes() + bytes(4096)  # a few cases overrun their buffers
            values = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=padded)
        given[index] = values
        kernel.set_arg(index, values)
    sizes = map(case.size, ("global_size", "local_size", "global_offset"))
    try:
        cl.enqueue_nd_range_kernel(queue, kernel, *sizes).wait()
    except cl.LogicError:
        return None  # such as a work-group too large for the device
    found = []
    for index, expected in case.outputs.items():
        array = np.empty_like(expected.values)
        cl.enqueue_copy(queue, array, given[index])
        found.append(array[:, : expected.width])
    return found


def passes(case, found):
    return found is not None and all(map(agrees, found, case.outputs.values()))


def agrees(found, expected):
    wanted = expected.values[:, : expected.width]
    if wanted.dtype.kind != "f":
        return (abs(found.astype(object) - wanted) <= expected.tolerance).all()
    step = np.spacing(abs(wanted)) if expected.in_ulp else 1
    close = abs(found - wanted) <= expected.tolerance * step
    return (close | (found == wanted) | (np.isnan(found) & np.isnan(wanted))).all()


def check(entry, program, queue):
    """Each case's name, and whether it passed, fails from source too, or is wrong.

    The driver's own code must also have a source build's bits.
    """

    @cache
    def plain():
        with contextlib.suppress(cl.RuntimeError):
            return cl.Program(queue.context, entry.text).build(entry.options)

    for case in piglit_files.cases(entry.text):
        verdict, ours = "cases passed", outputs(case, program, queue)
        if not passes(case, ours):
            is_wrong = plain() and passes(case, outputs(case, plain(), queue))
            verdict = "wrong" if is_wrong else "cases that fail from source too"
        if is_from_driver(program) and _bits(ours) != _bits(outputs(case, plain(), queue)):
            verdict = "wrong"
        yield case.settings.get("name"), verdict


def _bits(found):
    return found and [array.tobytes() for array in found]
