// Common functions.

#define WITH_SCALAR_EDGES(N, T)                                                    \
  BUILTIN T##N mix(T##N x, T##N y, T a) { return mix(x, y, (T##N)a); }             \
  BUILTIN T##N step(T edge, T##N x) { return step((T##N)edge, x); }                \
  BUILTIN T##N smoothstep(T from, T to, T##N x) {                                  \
    return smoothstep((T##N)from, (T##N)to, x);                                    \
  }

// The driver fuses none of these functions' products with a sum.
static BUILTIN float rounded_product(float x, float y) { return __nv_fmul_rn(x, y); }
static BUILTIN double rounded_product(double x, double y) { return __nv_dmul_rn(x, y); }

#define COMMON(T, S, U)                                                            \
  BINARY(T, max, T, T, return fmax(x, y))                                          \
  BINARY(T, min, T, T, return fmin(x, y))                                          \
  TERNARY(T, clamp, return fmin(fmax(x, y), z))                                    \
  EACH_VECTOR(WITH_SCALAR_Y, max, T, T)                                            \
  EACH_VECTOR(WITH_SCALAR_Y, min, T, T)                                            \
  EACH_VECTOR(WITH_SCALAR_BOUNDS, clamp, T)                                        \
  UNARY(T, degrees, T, return rounded_product(x, 180 / (T)M_PI))                   \
  UNARY(T, radians, T, return rounded_product(x, (T)(M_PI / 180)))                 \
  UNARY(T, sign, T, return x > 0 ? 1 : x < 0 ? -1 : 0)                             \
  TERNARY(T, mix, return x + rounded_product(y - x, z))                            \
  BINARY(T, step, T, T, return y < x ? 0 : 1)                                      \
  TERNARY(T, smoothstep, float t = clamp((z - x) / (y - x), (T)0, (T)1);           \
          return rounded_product(t * t, 3 - 2 * t))                                \
  EACH_VECTOR(WITH_SCALAR_EDGES, T)
EACH_REAL(COMMON)
