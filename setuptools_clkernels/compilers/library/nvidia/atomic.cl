// 32- and 64-bit atomics. As in the driver, they come with no fence, yet the compiler
// moves no memory access across one. LLVM's own orderings offer only one or the other.

// `reg` is the register class for T.
#define EXCHANGE(f, instruction, T, reg, space)                                      \
  BUILTIN T f(volatile __##space T *p, T x) {                                        \
    T old;                                                                           \
    __asm__ volatile("atom" PTX_##space instruction " %0, [%1], %2;"                 \
                     : "=" reg(old) : "l"(p), reg(x) : "memory");                    \
    return old;                                                                      \
  }
#define PTX_global ".global"
#define PTX_local ".shared"
#define PTX_private ""  // which here is also the generic address space

#define ATOMICS_IN(space, prefix, T, reg, sign, bits)                                \
  EXCHANGE(prefix##_add, ".add.u" bits, T, reg, space)                               \
  EXCHANGE(prefix##_xchg, ".exch.b" bits, T, reg, space)                             \
  EXCHANGE(prefix##_min, ".min." sign bits, T, reg, space)                           \
  EXCHANGE(prefix##_max, ".max." sign bits, T, reg, space)                           \
  EXCHANGE(prefix##_and, ".and.b" bits, T, reg, space)                               \
  EXCHANGE(prefix##_or, ".or.b" bits, T, reg, space)                                 \
  EXCHANGE(prefix##_xor, ".xor.b" bits, T, reg, space)                               \
  BUILTIN T prefix##_sub(volatile __##space T *p, T x) {                             \
    return prefix##_add(p, (T)-(ulong)x);                                            \
  }                                                                                  \
  BUILTIN T prefix##_inc(volatile __##space T *p) { return prefix##_add(p, (T)1); }  \
  BUILTIN T prefix##_dec(volatile __##space T *p) { return prefix##_add(p, (T)-1); } \
  BUILTIN T prefix##_cmpxchg(volatile __##space T *p, T expected, T x) {             \
    T old;                                                                           \
    __asm__ volatile("atom" PTX_##space ".cas.b" bits " %0, [%1], %2, %3;"           \
                     : "=" reg(old) : "l"(p), reg(expected), reg(x) : "memory");     \
    return old;                                                                      \
  }
#define ATOMICS(...) ATOMICS_IN(global, __VA_ARGS__) ATOMICS_IN(local, __VA_ARGS__)

// As in the driver, each atomic_ name is a macro for its atom_ one: see dialect.h.
ATOMICS(atom, int, "r", "s", "32")
ATOMICS(atom, uint, "r", "u", "32")
ATOMICS(atom, long, "l", "s", "64")
ATOMICS(atom, ulong, "l", "u", "64")
EXCHANGE(atom_xchg, ".exch.b32", float, "f", global)
EXCHANGE(atom_xchg, ".exch.b32", float, "f", local)
