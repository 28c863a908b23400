// The math functions that LLVM knows itself, and so can fold and combine.

#define FROM_LLVM(T, f) UNARY(T, f, T, return REAL(T, __builtin_##f)(x))
#define FROM_LLVM_2(T, f) BINARY(T, f, T, T, return REAL(T, __builtin_##f)(x, y))

#define EXACT_MATH(T, S, U)                                                        \
  FROM_LLVM(T, fabs) FROM_LLVM(T, ceil) FROM_LLVM(T, floor) FROM_LLVM(T, trunc)    \
  FROM_LLVM(T, rint) FROM_LLVM(T, sqrt)                                            \
  FROM_LLVM_2(T, copysign) FROM_LLVM_2(T, fmax) FROM_LLVM_2(T, fmin)               \
  EACH_VECTOR(WITH_SCALAR_Y, fmax, T, T)                                           \
  EACH_VECTOR(WITH_SCALAR_Y, fmin, T, T)                                           \
  TERNARY(T, fma, return REAL(T, __builtin_fma)(x, y, z))                          \
  TERNARY(T, mad, return fma(x, y, z))                                             \
  BINARY(T, maxmag, T, T,                                                          \
         return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))        \
  BINARY(T, minmag, T, T,                                                          \
         return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
EACH_REAL(EXACT_MATH)

// The driver ignores the code.
UNARY(float, nan, uint, return AS(float, 0x7fffffff))
UNARY(double, nan, ulong, return AS(double, 0xfff8000000000000))
