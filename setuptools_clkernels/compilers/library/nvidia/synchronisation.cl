// Barriers and fences, with the scopes that the driver gives them.

#define CONVERGENT __attribute__((convergent))

BUILTIN CONVERGENT void barrier(cl_mem_fence_flags flags) { __syncthreads(); }
BUILTIN CONVERGENT void work_group_barrier(cl_mem_fence_flags flags) { __syncthreads(); }

BUILTIN void mem_fence(cl_mem_fence_flags flags) { __nvvm_membar_cta(); }
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { __nvvm_membar_gl(); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { __nvvm_membar_gl(); }
