"""Builds and launches a kernel that only NVIDIA's driver accepts, then builds another."""

import numpy as np
import pyopencl as cl

TEXT = """
typedef struct { char a; double b[3]; } Wide;
#define KERNEL(name) kernel void name
KERNEL(lane)(global int *out, Wide wide, local float *tile, float4 v, constant short *c) {
  int x; asm("mov.u32 %0, %%laneid;" : "=r"(x));
  *out = x + __nvvm_read_ptx_sreg_tid_x();
}"""

context = cl.create_some_context(False)
program = cl.Program(context, TEXT).build("-cl-nv-verbose")
queue = cl.CommandQueue(context)
out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
arguments = [out, np.zeros(4), cl.LocalMemory(4), np.zeros(4, "f4"), out]
program.lane(queue, (1,), None, *arguments).wait()
assert program.source == TEXT
cl.Program(context, "kernel void last() {}").build()
