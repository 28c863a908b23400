// Relational functions. OpenCL's operators already give 1 for a true scalar and -1
// for a true lane, as these functions must. Only a scalar double's result differs.

#define TESTS(R, V, S, smallest)                                            \
  BUILTIN R isequal(V x, V y) { return x == y; }                            \
  BUILTIN R isnotequal(V x, V y) { return x != y; }                         \
  BUILTIN R isgreater(V x, V y) { return x > y; }                           \
  BUILTIN R isgreaterequal(V x, V y) { return x >= y; }                     \
  BUILTIN R isless(V x, V y) { return x < y; }                              \
  BUILTIN R islessequal(V x, V y) { return x <= y; }                        \
  BUILTIN R islessgreater(V x, V y) { return (x < y) | (x > y); }           \
  BUILTIN R isordered(V x, V y) { return (x == x) & (y == y); }             \
  BUILTIN R isunordered(V x, V y) { return (x != x) | (y != y); }           \
  BUILTIN R isnan(V x) { return x != x; }                                   \
  BUILTIN R isinf(V x) { return __builtin_elementwise_abs(x) == INFINITY; } \
  BUILTIN R isfinite(V x) { return __builtin_elementwise_abs(x) < INFINITY; } \
  BUILTIN R isnormal(V x) {                                                 \
    return isfinite(x) & (__builtin_elementwise_abs(x) >= smallest);        \
  }                                                                         \
  BUILTIN R signbit(V x) { return AS(S, x) < 0; }
#define VECTOR_TESTS(N, T, S, smallest) TESTS(S##N, T##N, S##N, smallest)
TESTS(int, float, int, FLT_MIN)
TESTS(int, double, long, DBL_MIN)
EACH_VECTOR(VECTOR_TESTS, float, int, FLT_MIN)
EACH_VECTOR(VECTOR_TESTS, double, long, DBL_MIN)
