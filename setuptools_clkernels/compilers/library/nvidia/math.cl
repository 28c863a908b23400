// The math functions that round, over libdevice, and their half_ forms.

#define FORWARD_FOR(T, f) \
  T REAL(T, __nv_##f)(T); UNARY(T, f, T, return REAL(T, __nv_##f)(x))
#define FORWARD_2_FOR(T, f) \
  T REAL(T, __nv_##f)(T, T); BINARY(T, f, T, T, return REAL(T, __nv_##f)(x, y))
#define FORWARD(f) FORWARD_FOR(float, f) FORWARD_FOR(double, f)
#define FORWARD_2(f) FORWARD_2_FOR(float, f) FORWARD_2_FOR(double, f)

FORWARD(acos) FORWARD(asin) FORWARD(atan) FORWARD(acosh) FORWARD(asinh) FORWARD(atanh)
FORWARD(cosh) FORWARD(sinh) FORWARD(tanh) FORWARD(cospi) FORWARD(sinpi)
FORWARD(cbrt) FORWARD(rsqrt) FORWARD(exp2) FORWARD(expm1) FORWARD(log1p) FORWARD(logb)
FORWARD(erf) FORWARD(erfc) FORWARD(lgamma) FORWARD(tgamma) FORWARD(round)
FORWARD_2(atan2) FORWARD_2(fdim) FORWARD_2(fmod) FORWARD_2(hypot)
FORWARD_2(nextafter) FORWARD_2(remainder)

// Under relaxed options, the driver takes the native_ forms of these.
#define RELAXABLE(name)                                                              \
  float __nv_##name##f(float);                                                       \
  UNARY(float, name, float,                                                          \
        return __clkernels_relaxed_math ? native_##name(x) : __nv_##name##f(x))      \
  FORWARD_FOR(double, name)
RELAXABLE(sin) RELAXABLE(cos) RELAXABLE(tan) RELAXABLE(exp) RELAXABLE(exp10)
RELAXABLE(log) RELAXABLE(log2) RELAXABLE(log10)

// 1/pi in two parts, so that exact angles such as acos(-1) stay exact.
#define OVER_PI(T, high, low)                                                        \
  static BUILTIN T over_pi(T x) { return copysign(fma(x, high, x * low), x); }       \
  UNARY(T, acospi, T, return over_pi(acos(x)))                                       \
  UNARY(T, asinpi, T, return over_pi(asin(x)))                                       \
  UNARY(T, atanpi, T, return over_pi(atan(x)))                                       \
  BINARY(T, atan2pi, T, T, return over_pi(atan2(x, y)))                              \
  UNARY(T, tanpi, T, T s = sinpi(x), c = cospi(x);                                \
        return s == 0 ? 0 : s / (c == 0 ? (T)0 : c))
OVER_PI(float, M_1_PI_F, (float)(M_1_PI - M_1_PI_F))
OVER_PI(double, M_1_PI, -1.9678676675182486e-17)

// The driver gives these full precision too.
#define HALF(f) UNARY(float, half_##f, float, return f(x))
HALF(sin) HALF(cos) HALF(tan) HALF(exp) HALF(exp2) HALF(exp10)
HALF(log) HALF(log2) HALF(log10) HALF(sqrt) HALF(rsqrt)
UNARY(float, half_recip, float, return native_recip(x))
BINARY(float, half_divide, float, float, return x / y)
