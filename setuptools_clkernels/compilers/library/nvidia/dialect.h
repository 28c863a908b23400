// What NVIDIA's driver offers a program beyond what it announces.

#include "constants.h"
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable
#include "reinterpret.h"
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : disable

// clang declares the built-ins of these features. Programs do not see these macros.
#define __opencl_c_named_address_space_builtins 1
#if __OPENCL_C_VERSION__ >= 200
#define __opencl_c_generic_address_space 1
#define __opencl_c_work_group_collective_functions 1
#define __opencl_c_atomic_order_acq_rel 1
#define __opencl_c_atomic_order_seq_cst 1
#define __opencl_c_atomic_scope_device 1
#else
__attribute__((overloadable, convergent)) void work_group_barrier(cl_mem_fence_flags);
__attribute__((overloadable, convergent)) int work_group_all(int);
__attribute__((overloadable, convergent)) int work_group_any(int);
__attribute__((overloadable)) size_t get_enqueued_local_size(uint);
__attribute__((overloadable)) size_t get_global_linear_id(void);
__attribute__((overloadable)) size_t get_local_linear_id(void);
#endif

// These two families are one, so the first takes 64-bit integers and the second floats.
#define atomic_add atom_add
#define atomic_sub atom_sub
#define atomic_xchg atom_xchg
#define atomic_inc atom_inc
#define atomic_dec atom_dec
#define atomic_cmpxchg atom_cmpxchg
#define atomic_min atom_min
#define atomic_max atom_max
#define atomic_and atom_and
#define atomic_or atom_or
#define atomic_xor atom_xor

#define __CLK_EXCHANGE(T)                                                \
  __attribute__((overloadable)) T atom_xchg(volatile __global T *, T);   \
  __attribute__((overloadable)) T atom_xchg(volatile __local T *, T);
__CLK_EXCHANGE(int) __CLK_EXCHANGE(uint) __CLK_EXCHANGE(long) __CLK_EXCHANGE(ulong)
__CLK_EXCHANGE(float)
#undef __CLK_EXCHANGE

// Its compiler is too old for these, and does not always take typeof. A source build
// would then fail on a miss.
#pragma GCC poison __builtin_elementwise_abs __builtin_elementwise_max
#pragma GCC poison __builtin_elementwise_min __builtin_elementwise_fma
#pragma GCC poison __builtin_reduce_add __builtin_reduce_max __builtin_reduce_min
#pragma GCC poison __builtin_bit_cast __builtin_expect_with_probability typeof
