// The math functions that take a number apart, or give a second result by pointer.

// Each is written for a scalar and a private pointer. These add the other forms.
#define LANE_INTO(s, i, f) (result.s = f(x.s, &one), second.s = IN_A_LANE_##f one)
#define IN_A_LANE_frexp
#define IN_A_LANE_modf
#define IN_A_LANE_fract
#define IN_A_LANE_sincos
#define IN_A_LANE_lgamma_r -
#define INTO_SPACE(space, N, f, T, Out)                                              \
  BUILTIN T##N f(T##N x, space Out##N *out) {                                        \
    Out##N second;                                                                   \
    T##N result = f(x, &second);                                                     \
    STORE(N, out, second);                                                           \
    return result;                                                                   \
  }
#define SHARED_SPACES(N, f, T, Out) \
  INTO_SPACE(__global, N, f, T, Out) INTO_SPACE(__local, N, f, T, Out)
#define VECTOR_WITH_SECOND(N, f, T, Out)                                             \
  BUILTIN T##N f(T##N x, Out##N *out) {                                              \
    T##N result; Out##N second; Out one;                                             \
    LANES##N(LANE_INTO, f);                                                          \
    STORE(N, out, second);                                                           \
    return result;                                                                   \
  }
#define WITH_SECOND(f, T, Out, ...)               \
  BUILTIN T f(T x, Out *out) { __VA_ARGS__; }     \
  EACH_VECTOR(VECTOR_WITH_SECOND, f, T, Out)      \
  EACH_WIDTH(SHARED_SPACES, f, T, Out)

#define PARTS(T, below_one)                                                          \
  int REAL(T, __nv_ilogb)(T);                                                        \
  T REAL(T, __nv_ldexp)(T, int);                                                     \
  T REAL(T, __nv_frexp)(T, int *);                                                   \
  void REAL(T, __nv_sincos)(T, T *, T *);                                            \
  UNARY(int, ilogb, T, return REAL(T, __nv_ilogb)(x))                                \
  /* libdevice takes the exponent's absolute value, which INT_MIN lacks. */          \
  BINARY(T, ldexp, T, int, return REAL(T, __nv_ldexp)(x, max(y, -INT_MAX)))          \
  EACH_VECTOR(WITH_SCALAR_Y, ldexp, T, int)                                          \
  WITH_SECOND(frexp, T, int, return REAL(T, __nv_frexp)(x, out))                     \
  WITH_SECOND(modf, T, T,                                                            \
              *out = trunc(x); return copysign(isinf(x) ? 0 : x - trunc(x), x))      \
  WITH_SECOND(fract, T, T, *out = floor(x);                                          \
              return isnan(x) ? x : clamp(x - floor(x), (T)0, below_one))            \
  WITH_SECOND(sincos, T, T, T sine;                                                  \
              if (__clkernels_relaxed_math) return *out = cos(x), sin(x);            \
              REAL(T, __nv_sincos)(x, &sine, out); return sine)                      \
  /* The driver gives whether the sign is negative: 1 for a scalar, -1 for a lane. */ \
  WITH_SECOND(lgamma_r, T, int,                                                      \
              *out = signbit(x) && fmod(trunc(x), (T)2) != -1; return lgamma(x))
PARTS(float, 0x1.fffffep-1f)
PARTS(double, 0x1.fffffffffffffp-1)

// OpenCL wants seven bits of the quotient, and libdevice's remquo has three.
#define REMQUO_LANE(s, i, unused) (result.s = remquo(x.s, y.s, &one), quotient.s = one)
#define REMQUO_INTO(space, N, T)                                                     \
  BUILTIN T##N remquo(T##N x, T##N y, space int##N *out) {                           \
    int##N quotient;                                                                 \
    T##N result = remquo(x, y, &quotient);                                           \
    STORE(N, out, quotient);                                                         \
    return result;                                                                   \
  }
#define REMQUO_SPACES(N, T) REMQUO_INTO(__global, N, T) REMQUO_INTO(__local, N, T)
#define REMQUO_VECTOR(N, T)                                                          \
  BUILTIN T##N remquo(T##N x, T##N y, int##N *out) {                                 \
    T##N result; int##N quotient; int one;                                           \
    LANES##N(REMQUO_LANE, );                                                         \
    STORE(N, out, quotient);                                                         \
    return result;                                                                   \
  }
#define REMQUO(T, S, U)                                                              \
  BUILTIN T remquo(T x, T y, int *out) {                                             \
    T divisor = fabs(y), reduced = fmod(fabs(x), 128 * divisor);                     \
    T rest = remainder(reduced, divisor);                                            \
    int quotient = convert_int_sat_rte(reduced / divisor - rest / divisor) & 127;    \
    *out = signbit(x) == signbit(y) ? quotient : -quotient;                          \
    return signbit(x) ? -rest : rest;                                                \
  }                                                                                  \
  EACH_VECTOR(REMQUO_VECTOR, T) EACH_WIDTH(REMQUO_SPACES, T)
EACH_REAL(REMQUO)
