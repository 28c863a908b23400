// The native_ functions: the GPU's own approximations.

#define FAST(name)                  \
  float __nv_fast_##name##f(float); \
  UNARY(float, native_##name, float, return __nv_fast_##name##f(x))
FAST(sin) FAST(cos) FAST(tan) FAST(exp) FAST(exp10) FAST(log) FAST(log2) FAST(log10)

float __nv_exp2f(float);
float __nv_fast_fdividef(float, float);

UNARY(float, native_exp2, float, return __nv_exp2f(x))
UNARY(float, native_rsqrt, float, return __nv_rsqrtf(x))
UNARY(float, native_sqrt, float, return __nvvm_sqrt_approx_f(x))
BINARY(float, native_divide, float, float, return __nv_fast_fdividef(x, y))
UNARY(float, native_recip, float, return native_divide(1.0f, x))
BINARY(float, native_powr, float, float, return native_exp2(rounded_product(y, native_log2(x))))
