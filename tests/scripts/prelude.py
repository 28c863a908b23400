"""What the scripts that tests run against a built loader have in common."""

import json

import numpy as np
import pyopencl as cl


def value_of(kernel, device=None):
    """Run a kernel that fills a buffer of integers, and return one of them."""
    queue = cl.CommandQueue(kernel.context, device or kernel.context.devices[0])
    result = np.zeros(4, np.int32)
    buffer = cl.Buffer(kernel.context, cl.mem_flags.WRITE_ONLY, result.nbytes)
    kernel(queue, (4,), (4,), buffer)
    cl.enqueue_copy(queue, result, buffer)
    return int(result[3])


def answer(*values):
    """Pass values back to the test: `Workspace.python` returns them."""
    print("ANSWER", json.dumps(values[0] if len(values) == 1 else values))
