// Atomics and fences. The back end lacks some, and gives the others work-group scope
// even in global memory.

#define INSTRUCTION __attribute__((overloadable))
#define SCOPE_global 1  // Device
#define SCOPE_local 2   // Workgroup
#define RELAXED 0

#define ATOMIC(f, instruction, T, space)                                             \
  INSTRUCTION T __spirv_Atomic##instruction(__##space T *, int, int, T);             \
  BUILTIN T f(volatile __##space T *p, T x) {                                        \
    return __spirv_Atomic##instruction((__##space T *)p, SCOPE_##space, RELAXED, x); \
  }
#define ATOMICS_IN(space, prefix, T, sign)                                           \
  ATOMIC(prefix##_add, IAdd, T, space) ATOMIC(prefix##_sub, ISub, T, space)          \
  ATOMIC(prefix##_min, sign##Min, T, space) ATOMIC(prefix##_max, sign##Max, T, space) \
  ATOMIC(prefix##_and, And, T, space) ATOMIC(prefix##_or, Or, T, space)              \
  ATOMIC(prefix##_xor, Xor, T, space) ATOMIC(prefix##_xchg, Exchange, T, space)      \
  BUILTIN T prefix##_inc(volatile __##space T *p) { return prefix##_add(p, (T)1); }  \
  BUILTIN T prefix##_dec(volatile __##space T *p) { return prefix##_sub(p, (T)1); }  \
  INSTRUCTION T __spirv_AtomicCompareExchange(__##space T *, int, int, int, T, T);   \
  BUILTIN T prefix##_cmpxchg(volatile __##space T *p, T expected, T x) {             \
    return __spirv_AtomicCompareExchange((__##space T *)p, SCOPE_##space, RELAXED,   \
                                         RELAXED, x, expected);                      \
  }
#define ATOMICS(...) ATOMICS_IN(global, __VA_ARGS__) ATOMICS_IN(local, __VA_ARGS__)
ATOMICS(atomic, int, S) ATOMICS(atomic, uint, U)
ATOMICS(atom, int, S) ATOMICS(atom, uint, U) ATOMICS(atom, long, S) ATOMICS(atom, ulong, U)
ATOMIC(atomic_xchg, Exchange, float, global)
ATOMIC(atomic_xchg, Exchange, float, local)

// The instruction takes constants only, so each fence is a full one for both spaces.
#define ACQUIRE_RELEASE_ALL_MEMORY 0x308
INSTRUCTION void __spirv_MemoryBarrier(int, int);
#define FENCE(f)                                                     \
  BUILTIN void f(cl_mem_fence_flags flags) {                         \
    __spirv_MemoryBarrier(SCOPE_local, ACQUIRE_RELEASE_ALL_MEMORY);  \
  }
FENCE(mem_fence) FENCE(read_mem_fence) FENCE(write_mem_fence)
