// Powers and roots. The general function takes ten to thirty times as long as a square,
// so the usual constant exponents have forms of their own, good to about one ulp.

float __nv_fsqrt_rn(float), __nv_frcp_rn(float);
static BUILTIN float rounded_root(float x) { return __nv_fsqrt_rn(x); }
static BUILTIN double rounded_root(double x) { return sqrt(x); }
static BUILTIN float rounded_inverse(float x) { return __nv_frcp_rn(x); }
static BUILTIN double rounded_inverse(double x) { return 1 / x; }

// What rounding takes from the square is given back, unless the result is infinite.
#define SMALL_POWERS(T, S, U)                                                        \
  static BUILTIN T cube(T x) {                                                       \
    T square = x * x, lost = fma(x, x, -square) * x;                                 \
    return fma(square, x, isfinite(lost) ? lost : 0);                                \
  }                                                                                  \
  static BUILTIN T fourth(T x) {                                                     \
    T square = x * x, lost = fma(x, x, -square) * square * 2;                        \
    return fma(square, square, isfinite(lost) ? lost : 0);                           \
  }
EACH_REAL(SMALL_POWERS)

#define KNOWN(x, value) (__builtin_constant_p(x) && x == value)
#define POWERS(T, S, U)                                                              \
  T REAL(T, __nv_pow)(T, T);                                                         \
  BINARY(T, pow, T, T,                                                               \
         if (KNOWN(y, 2)) return x * x;                                              \
         if (KNOWN(y, 3)) return cube(x);                                            \
         if (KNOWN(y, 4)) return fourth(x);                                          \
         if (KNOWN(y, -1)) return rounded_inverse(x);                                \
         if (KNOWN(y, 0.5f)) return x == -INFINITY ? -x : fabs(rounded_root(x));     \
         return REAL(T, __nv_pow)(x, y))                                             \
  BINARY(T, pown, T, int,                                                            \
         if (KNOWN(y, 3)) return x * x * x;                                          \
         if (sizeof(T) == 8 || abs(y) <= 1 << 24) return pow(x, (T)y);               \
         /* A float holds so large an exponent only in two parts. */                 \
         return pow(x, (T)(y - y % 256)) * pow(x, (T)(y % 256)))                     \
  BINARY(T, powr, T, T,                                                              \
         if (sizeof(T) == 4 && __clkernels_relaxed_math)                             \
           return native_powr((float)x, (float)y);                                   \
         bool undefined = !(x >= 0) || isnan(y) || (x == 1 && isinf(y)) ||           \
                          (y == 0 && (x == 0 || isinf(x)));                          \
         return undefined ? NAN : pow(fabs(x), y))                                   \
  BINARY(T, rootn, T, int,                                                           \
         if (y == 0 || (x < 0 && y % 2 == 0)) return NAN;                            \
         T exponent = 1 / (T)y, root = abs(y) == 1 ? (y < 0 ? 1 / x : x)             \
                                                   : pow(fabs(x), exponent);         \
         /* Make up for what rounding took from the exponent. */                     \
         if (abs(y) > 1 && isfinite(root) && root != 0)                              \
           root = fma(root, fma(-exponent, (T)y, (T)1) * exponent * log(fabs(x)), root); \
         return y % 2 ? copysign(root, x) : root)
EACH_REAL(POWERS)
BINARY(float, half_powr, float, float, return powr(x, y))
