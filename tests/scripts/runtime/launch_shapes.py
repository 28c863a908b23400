"""Launches kernels of one program, and gives each result's digest and the kernel's sizes.

Each argument is a launch: the kernel, the global size, the local size and the offset.
FLAGS holds the build options.
"""

import hashlib
import json
import os
import sys

import numpy as np
import pyopencl as cl

TEXT = """
#define ID (get_global_id(0) - get_global_offset(0))
kernel void mirror(global float *x) {
    local float shared[64];
    shared[get_local_id(0)] = x[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[ID] = shared[get_local_size(0) - 1 - get_local_id(0)] + get_global_id(0);
}
kernel void wave(global float *x) { x[ID] = sin(x[ID]) * get_local_size(0); }
kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void fixed(global float *x) { x[ID] += get_group_id(0); }
kernel void spare(global float *x) { x[ID] = sqrt(x[ID]) + 1; }
"""
INFO = cl.kernel_work_group_info
QUERIES = INFO.WORK_GROUP_SIZE, INFO.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, INFO.LOCAL_MEM_SIZE

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, TEXT).build(os.environ.get("FLAGS", ""))
results = []
for launch in sys.argv[1:]:
    name, *numbers = launch.split()
    size, local_size, offset = map(int, numbers)
    values = np.arange(size, dtype=np.float32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    kernel = cl.Kernel(program, name)
    local = (local_size,) if local_size else None
    kernel(queue, (size,), local, buffer, global_offset=(offset,))
    cl.enqueue_copy(queue, values, buffer)
    sizes = [kernel.get_work_group_info(query, context.devices[0]) for query in QUERIES]
    results.append([hashlib.sha256(values).hexdigest(), sizes])
print("ANSWER", json.dumps(results))
