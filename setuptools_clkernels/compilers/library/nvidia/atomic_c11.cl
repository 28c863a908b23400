// The atomics of OpenCL C 2.0. As in the driver, each is a plain atomic instruction
// between two fences, which its order and scope choose.

#define BEFORE(order) if (order != memory_order_relaxed && order != memory_order_acquire) \
                        fence_for(scope)
#define AFTER(order) if (order != memory_order_relaxed && order != memory_order_release) \
                       fence_for(scope)
#define EACH_ATOMIC_SPACE(F, ...) \
  F(global, __VA_ARGS__) F(local, __VA_ARGS__) F(private, __VA_ARGS__)
#define OBJECT(space, T) volatile __##space atomic_##T *p
#define FULLY_ORDERED memory_order_seq_cst, memory_scope_device

// f(p, x) and its two explicit forms. `operand` is made of x.
#define MODIFY(space, f, instruction, T, reg, operand)                               \
  BUILTIN T f##_explicit(OBJECT(space, T), T x, memory_order order, memory_scope scope) { \
    T old;                                                                           \
    BEFORE(order);                                                                   \
    __asm__ volatile("atom" PTX_##space instruction " %0, [%1], %2;"                 \
                     : "=" reg(old) : "l"(p), reg(operand) : "memory");              \
    AFTER(order);                                                                    \
    return old;                                                                      \
  }                                                                                  \
  BUILTIN T f##_explicit(OBJECT(space, T), T x, memory_order order) {                \
    return f##_explicit(p, x, order, memory_scope_device);                           \
  }                                                                                  \
  BUILTIN T f(OBJECT(space, T), T x) { return f##_explicit(p, x, FULLY_ORDERED); }

// B is the integer of T's size.
#define COMPARE_WITH(other, f, space, T, B, reg, bits)                               \
  BUILTIN bool f##_explicit(OBJECT(space, T), __##other T *expected, T x,            \
                            memory_order order, memory_order failure, memory_scope scope) { \
    B old, wanted = AS(B, *expected);                                                \
    BEFORE(order);                                                                   \
    __asm__ volatile("atom" PTX_##space ".cas.b" bits " %0, [%1], %2, %3;"           \
                     : "=" reg(old) : "l"(p), reg(wanted), reg(AS(B, x)) : "memory"); \
    if (failure != memory_order_relaxed) fence_for(scope);                           \
    else AFTER(order);                                                               \
    if (old != wanted) *expected = AS(T, old);                                       \
    return old == wanted;                                                            \
  }                                                                                  \
  BUILTIN bool f##_explicit(OBJECT(space, T), __##other T *expected, T x,            \
                            memory_order order, memory_order failure) {              \
    return f##_explicit(p, expected, x, order, failure, memory_scope_device);        \
  }                                                                                  \
  BUILTIN bool f(OBJECT(space, T), __##other T *expected, T x) {                     \
    return f##_explicit(p, expected, x, memory_order_seq_cst, FULLY_ORDERED);        \
  }
#define COMPARE(...)                                                       \
  COMPARE_WITH(global, __VA_ARGS__) COMPARE_WITH(local, __VA_ARGS__)       \
  COMPARE_WITH(private, __VA_ARGS__)

#define ACCESSES(space, T, reg, B, B_reg, bits)                                      \
  MODIFY(space, atomic_exchange, ".exch.b" bits, T, reg, x)                          \
  COMPARE(atomic_compare_exchange_strong, space, T, B, B_reg, bits)                  \
  COMPARE(atomic_compare_exchange_weak, space, T, B, B_reg, bits)                    \
  BUILTIN void atomic_init(OBJECT(space, T), T x) { *(volatile __##space T *)p = x; } \
  BUILTIN void atomic_store_explicit(OBJECT(space, T), T x, memory_order order,      \
                                     memory_scope scope) {                           \
    atomic_exchange_explicit(p, x, order, scope);                                    \
  }                                                                                  \
  BUILTIN void atomic_store_explicit(OBJECT(space, T), T x, memory_order order) {    \
    atomic_exchange_explicit(p, x, order);                                           \
  }                                                                                  \
  BUILTIN void atomic_store(OBJECT(space, T), T x) { atomic_exchange(p, x); }        \
  BUILTIN T atomic_load_explicit(OBJECT(space, T), memory_order order, memory_scope scope) { \
    BEFORE(order);                                                                   \
    T value = *(volatile __##space T *)p;                                            \
    AFTER(order);                                                                    \
    return value;                                                                    \
  }                                                                                  \
  BUILTIN T atomic_load_explicit(OBJECT(space, T), memory_order order) {             \
    return atomic_load_explicit(p, order, memory_scope_device);                      \
  }                                                                                  \
  BUILTIN T atomic_load(OBJECT(space, T)) { return atomic_load_explicit(p, FULLY_ORDERED); }

#define OF_INTEGERS(space, T, reg, sign, bits)                                       \
  ACCESSES(space, T, reg, T, reg, bits)                                              \
  MODIFY(space, atomic_fetch_add, ".add.u" bits, T, reg, x)                          \
  MODIFY(space, atomic_fetch_sub, ".add.u" bits, T, reg, (T)-(ulong)x)               \
  MODIFY(space, atomic_fetch_min, ".min." sign bits, T, reg, x)                      \
  MODIFY(space, atomic_fetch_max, ".max." sign bits, T, reg, x)                      \
  MODIFY(space, atomic_fetch_and, ".and.b" bits, T, reg, x)                          \
  MODIFY(space, atomic_fetch_or, ".or.b" bits, T, reg, x)                            \
  MODIFY(space, atomic_fetch_xor, ".xor.b" bits, T, reg, x)
EACH_ATOMIC_SPACE(OF_INTEGERS, int, "r", "s", "32")
EACH_ATOMIC_SPACE(OF_INTEGERS, uint, "r", "u", "32")
EACH_ATOMIC_SPACE(OF_INTEGERS, long, "l", "s", "64")
EACH_ATOMIC_SPACE(OF_INTEGERS, ulong, "l", "u", "64")
EACH_ATOMIC_SPACE(ACCESSES, float, "f", int, "r", "32")
EACH_ATOMIC_SPACE(ACCESSES, double, "d", long, "l", "64")

#define FLAG(space, R, f, value)                                                     \
  BUILTIN R f##_explicit(OBJECT(space, flag), memory_order order, memory_scope scope) { \
    return (R)atomic_exchange_explicit(p, value, order, scope);                      \
  }                                                                                  \
  BUILTIN R f##_explicit(OBJECT(space, flag), memory_order order) {                  \
    return (R)atomic_exchange_explicit(p, value, order);                             \
  }                                                                                  \
  BUILTIN R f(OBJECT(space, flag)) { return (R)atomic_exchange(p, value); }
EACH_ATOMIC_SPACE(FLAG, bool, atomic_flag_test_and_set, 1)
EACH_ATOMIC_SPACE(FLAG, void, atomic_flag_clear, 0)
