// Geometric functions.

#define PRODUCTS(T, S, U)                                                            \
  BUILTIN T dot(T p, T q) { return p * q; }                                          \
  BUILTIN T dot(T##2 p, T##2 q) { return fma(p.x, q.x, p.y * q.y); }                 \
  BUILTIN T dot(T##3 p, T##3 q) { return fma(p.z, q.z, dot(p.xy, q.xy)); }           \
  BUILTIN T dot(T##4 p, T##4 q) { return fma(p.w, q.w, dot(p.xyz, q.xyz)); }         \
  BUILTIN T##3 cross(T##3 p, T##3 q) { return fma(p.yzx, q.zxy, -(p.zxy * q.yzx)); } \
  BUILTIN T##4 cross(T##4 p, T##4 q) { return (T##4)(cross(p.xyz, q.xyz), 0); }
EACH_REAL(PRODUCTS)

// Of one element, and for zeros, infinities and NaN, these give what the driver's do.
#define OF_A_SCALAR(T, S, U)                                                         \
  BUILTIN T length(T p) { return fabs(p); }                                          \
  BUILTIN T distance(T p, T q) { return fabs(p - q); }                               \
  BUILTIN T normalize(T p) { return p == 0 ? 0 : copysign((T)1, p); }
EACH_REAL(OF_A_SCALAR)
BUILTIN float fast_length(float p) { return fabs(p); }
BUILTIN float fast_distance(float p, float q) { return fabs(p - q); }
BUILTIN float fast_normalize(float p) { return p == 0 ? p : copysign(1.0f, p); }

// A sum of squares under `tiny` has lost digits, and an infinite one may have only
// overflowed. Both are redone with the vector scaled by `up` or `down`.
#define LENGTHS(N, T, tiny, up, down)                                                \
  BUILTIN T length(T##N p) {                                                         \
    T square = dot(p, p);                                                            \
    if (__clkernels_relaxed_math || (square >= tiny && square < INFINITY))           \
      return sqrt(square);                                                           \
    if (any(isinf(p)) && (N == 2 || sizeof(T) == 4)) return INFINITY;                \
    if (N > 2 && sizeof(T) == 4 && p.x == 0 && !any(fabs(p) > 0)) return 0;          \
    p *= square < tiny ? up : down;                                                  \
    return sqrt(dot(p, p)) * (square < tiny ? 1 / up : 1 / down);                    \
  }                                                                                  \
  BUILTIN T distance(T##N p, T##N q) { return length(p - q); }                       \
  BUILTIN T##N normalize(T##N p) {                                                   \
    T square = dot(p, p);                                                            \
    if (__clkernels_relaxed_math && sizeof(T) == 4) {                                \
      if (all(p == 0)) return p;                                                     \
    } else if (!(square >= tiny && square < INFINITY)) {                             \
      if (all(p == 0) || (N == 2 && isnan(p.x) && p.y == 0)) return 0;               \
      p *= square < tiny ? up : down;                                                \
      square = dot(p, p);                                                            \
    }                                                                                \
    return p * REAL(T, __nv_rsqrt)(square);                                          \
  }

#define FAST_LENGTHS(N, T)                                                           \
  BUILTIN T fast_length(T##N p) { return sqrt(dot(p, p)); }                          \
  BUILTIN T fast_distance(T##N p, T##N q) { return fast_length(p - q); }             \
  BUILTIN T##N fast_normalize(T##N p) { return all(p == 0) ? p : p * __nv_rsqrtf(dot(p, p)); }

#define UP_TO_FOUR(F, ...) F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__)
UP_TO_FOUR(LENGTHS, float, 0x1p-100f, 0x1p100f, 0x1p-66f)
UP_TO_FOUR(LENGTHS, double, 0x1p-900, 0x1p600, 0x1p-514)
UP_TO_FOUR(FAST_LENGTHS, float)
