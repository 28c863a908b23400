// Barriers and fences, with the scopes that the driver gives them.

#define CONVERGENT __attribute__((convergent))

BUILTIN CONVERGENT void barrier(cl_mem_fence_flags flags) { __syncthreads(); }
BUILTIN CONVERGENT void work_group_barrier(cl_mem_fence_flags flags) { __syncthreads(); }

// Orders this work-item's accesses for all others within `scope`.
static BUILTIN void fence_for(memory_scope scope) {
  if (scope == memory_scope_all_svm_devices) __nvvm_membar_sys();
  else if (scope == memory_scope_device) __nvvm_membar_gl();
  else if (scope != memory_scope_work_item) __nvvm_membar_cta();
}
BUILTIN CONVERGENT void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  if (scope == memory_scope_device || scope == memory_scope_all_svm_devices) fence_for(scope);
  __syncthreads();
}
BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope) {
  if (order != memory_order_relaxed) fence_for(scope);
}

BUILTIN void mem_fence(cl_mem_fence_flags flags) { __nvvm_membar_cta(); }
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { __nvvm_membar_gl(); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { __nvvm_membar_gl(); }
