// From a generic pointer to a named one. Here a private pointer is a generic one.

#define NARROW(name, space, ptx)                                                     \
  __attribute__((always_inline)) space void *__to_##name(void *p) {                  \
    space void *narrow;                                                              \
    __asm__("cvta.to." #ptx ".u64 %0, %1;" : "=l"(narrow) : "l"(p));                 \
    return __nvvm_isspacep_##ptx(p) ? narrow : 0;                                    \
  }
NARROW(global, __global, global)
NARROW(local, __local, shared)

__attribute__((always_inline)) void *__to_private(void *p) {
  return __nvvm_isspacep_local(p) ? p : 0;
}
