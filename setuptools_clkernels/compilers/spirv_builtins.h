// Built-ins that LLVM's SPIR-V back end leaves undefined, or gives too narrow a scope.
// Declaring a name here hides all of clang's own overloads of it.

#define __CLK_DEFINE static inline __attribute__((overloadable, always_inline))
#define __CLK_DECLARE __attribute__((overloadable))
#define __CLK_SCOPE_global 1  // Device
#define __CLK_SCOPE_local 2   // Workgroup
#define __CLK_RELAXED 0

#define __CLK_ATOMIC(name, instruction, T, space)                                    \
  __CLK_DECLARE T __spirv_Atomic##instruction(__##space T *, int, int, T);           \
  __CLK_DEFINE T name(volatile __##space T *__p, T __x) {                            \
    return __spirv_Atomic##instruction((__##space T *)__p, __CLK_SCOPE_##space,      \
                                       __CLK_RELAXED, __x);                          \
  }
#define __CLK_ATOMICS_IN(space, prefix, T, sign)                                     \
  __CLK_ATOMIC(prefix##_add, IAdd, T, space)                                         \
  __CLK_ATOMIC(prefix##_sub, ISub, T, space)                                         \
  __CLK_ATOMIC(prefix##_xchg, Exchange, T, space)                                    \
  __CLK_ATOMIC(prefix##_min, sign##Min, T, space)                                    \
  __CLK_ATOMIC(prefix##_max, sign##Max, T, space)                                    \
  __CLK_ATOMIC(prefix##_and, And, T, space)                                          \
  __CLK_ATOMIC(prefix##_or, Or, T, space)                                            \
  __CLK_ATOMIC(prefix##_xor, Xor, T, space)                                          \
  __CLK_DEFINE T prefix##_inc(volatile __##space T *__p) { return prefix##_add(__p, (T)1); } \
  __CLK_DEFINE T prefix##_dec(volatile __##space T *__p) { return prefix##_sub(__p, (T)1); } \
  __CLK_DECLARE T __spirv_AtomicCompareExchange(__##space T *, int, int, int, T, T); \
  __CLK_DEFINE T prefix##_cmpxchg(volatile __##space T *__p, T __expected, T __x) {  \
    return __spirv_AtomicCompareExchange((__##space T *)__p, __CLK_SCOPE_##space,    \
                                         __CLK_RELAXED, __CLK_RELAXED, __x, __expected); \
  }
#define __CLK_ATOMICS(prefix, T, sign) \
  __CLK_ATOMICS_IN(global, prefix, T, sign) __CLK_ATOMICS_IN(local, prefix, T, sign)
__CLK_ATOMICS(atomic, int, S) __CLK_ATOMICS(atomic, uint, U)
__CLK_ATOMICS(atom, int, S) __CLK_ATOMICS(atom, uint, U)
__CLK_ATOMICS(atom, long, S) __CLK_ATOMICS(atom, ulong, U)
__CLK_ATOMIC(atomic_xchg, Exchange, float, global)
__CLK_ATOMIC(atomic_xchg, Exchange, float, local)

// The instruction takes constants only, so each fence covers local and global memory.
__CLK_DECLARE void __spirv_MemoryBarrier(int, int);
#define __CLK_FENCE(name)                                       \
  __CLK_DEFINE void name(cl_mem_fence_flags __flags) {          \
    __spirv_MemoryBarrier(__CLK_SCOPE_local, 0x300 | 0x8);      \
  }
__CLK_FENCE(mem_fence) __CLK_FENCE(read_mem_fence) __CLK_FENCE(write_mem_fence)
