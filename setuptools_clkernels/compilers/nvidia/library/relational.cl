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

#define OR_LANE(s, i, unused) (some |= x.s)
#define AND_LANE(s, i, unused) (every &= x.s)
#define ANY_ALL(N, T)                                                             \
  BUILTIN int any(T##N x) { T some = 0; LANES##N(OR_LANE, ); return some < 0; }   \
  BUILTIN int all(T##N x) { T every = -1; LANES##N(AND_LANE, ); return every < 0; }
#define SIGN_BITS(T, S, U)               \
  BUILTIN int any(T x) { return x < 0; } \
  BUILTIN int all(T x) { return x < 0; } \
  EACH_VECTOR(ANY_ALL, T)
EACH_SIGNED(SIGN_BITS)

// `?:` tests a scalar against zero and a lane by its top bit, just as select does.
#define SELECT(N, T, S, U)                                                    \
  BUILTIN T##N select(T##N a, T##N b, S##N c) { return c ? b : a; }           \
  BUILTIN T##N select(T##N a, T##N b, U##N c) { return AS(S##N, c) ? b : a; } \
  BUILTIN T##N bitselect(T##N a, T##N b, T##N c) {                            \
    U##N bits = (AS(U##N, a) & ~AS(U##N, c)) | (AS(U##N, b) & AS(U##N, c));   \
    return AS(T##N, bits);                                                    \
  }
#define SELECTS(T, S, U) EACH_WIDTH(SELECT, T, S, U)
EACH_TYPE(SELECTS)
