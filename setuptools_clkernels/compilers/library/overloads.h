// Macros that repeat a definition for each type, width and address space.
// T stands for an element type and N for a width, which is empty for a scalar.

#define BUILTIN __attribute__((overloadable, always_inline))
#define AS(T, x) __builtin_astype((x), T)

#define EACH_VECTOR(F, ...) \
  F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)
#define EACH_WIDTH(F, ...) F(, __VA_ARGS__) EACH_VECTOR(F, __VA_ARGS__)

// F takes the type, then the signed and the unsigned integer of its size.
#define EACH_SIGNED(F) \
  F(char, char, uchar) F(short, short, ushort) F(int, int, uint) F(long, long, ulong)
#define EACH_UNSIGNED(F) \
  F(uchar, char, uchar) F(ushort, short, ushort) F(uint, int, uint) F(ulong, long, ulong)
#define EACH_INTEGER(F) EACH_SIGNED(F) EACH_UNSIGNED(F)
#define EACH_REAL(F) F(float, int, uint) F(double, long, ulong)
#define EACH_TYPE(F) EACH_INTEGER(F) EACH_REAL(F)

#define EACH_WRITABLE_SPACE(F, ...) \
  F(__global, __VA_ARGS__) F(__local, __VA_ARGS__) F(__private, __VA_ARGS__)
#define EACH_SPACE(F, ...) EACH_WRITABLE_SPACE(F, __VA_ARGS__) F(__constant, __VA_ARGS__)

// F(lane, index, ...) for each lane, with commas between. A loop could leave a
// vector indexed at run time, and that goes through slow local memory.
#define LANES2(F, ...) F(s0, 0, __VA_ARGS__), F(s1, 1, __VA_ARGS__)
#define LANES3(F, ...) LANES2(F, __VA_ARGS__), F(s2, 2, __VA_ARGS__)
#define LANES4(F, ...) LANES3(F, __VA_ARGS__), F(s3, 3, __VA_ARGS__)
#define LANES8(F, ...)                                                  \
  LANES4(F, __VA_ARGS__), F(s4, 4, __VA_ARGS__), F(s5, 5, __VA_ARGS__), \
      F(s6, 6, __VA_ARGS__), F(s7, 7, __VA_ARGS__)
#define LANES16(F, ...)                                                       \
  LANES8(F, __VA_ARGS__), F(s8, 8, __VA_ARGS__), F(s9, 9, __VA_ARGS__),       \
      F(sa, 10, __VA_ARGS__), F(sb, 11, __VA_ARGS__), F(sc, 12, __VA_ARGS__), \
      F(sd, 13, __VA_ARGS__), F(se, 14, __VA_ARGS__), F(sf, 15, __VA_ARGS__)

// The vector forms of a scalar function f, with result R and arguments X, Y, Z.
#define LANE_OF_1(s, i, f) f(x.s)
#define LANE_OF_2(s, i, f) f(x.s, y.s)
#define LANE_OF_3(s, i, f) f(x.s, y.s, z.s)
#define VECTOR_OF_1(N, R, f, X) \
  BUILTIN R##N f(X##N x) { return (R##N)(LANES##N(LANE_OF_1, f)); }
#define VECTOR_OF_2(N, R, f, X, Y) \
  BUILTIN R##N f(X##N x, Y##N y) { return (R##N)(LANES##N(LANE_OF_2, f)); }
#define VECTOR_OF_3(N, R, f, X, Y, Z) \
  BUILTIN R##N f(X##N x, Y##N y, Z##N z) { return (R##N)(LANES##N(LANE_OF_3, f)); }

// A function of x (and y, and z) for all widths, from the body of its scalar form.
#define UNARY(R, f, X, ...) BUILTIN R f(X x) { __VA_ARGS__; } EACH_VECTOR(VECTOR_OF_1, R, f, X)
#define BINARY(R, f, X, Y, ...) \
  BUILTIN R f(X x, Y y) { __VA_ARGS__; } EACH_VECTOR(VECTOR_OF_2, R, f, X, Y)
#define TERNARY(T, f, ...) \
  BUILTIN T f(T x, T y, T z) { __VA_ARGS__; } EACH_VECTOR(VECTOR_OF_3, T, f, T, T, T)

// The forms that take scalars beside a vector.
#define WITH_SCALAR_Y(N, f, T, Y) BUILTIN T##N f(T##N x, Y y) { return f(x, (Y##N)y); }
#define WITH_SCALAR_BOUNDS(N, f, T) \
  BUILTIN T##N f(T##N x, T y, T z) { return f(x, (T##N)y, (T##N)z); }

// `*p = x`, which for a 3-element vector would also overwrite what lies after it.
#define STORE(N, p, x) ((*(p))WHOLE_##N = (x)WHOLE_##N)
#define WHOLE_
#define WHOLE_2
#define WHOLE_3 .xyz
#define WHOLE_4
#define WHOLE_8
#define WHOLE_16

// The C name of a function for one real type: REAL(float, __nv_sin) is __nv_sinf.
#define REAL(T, name) REAL_##T(name)
#define REAL_float(name) name##f
#define REAL_double(name) name

#define BITS(T) (8 * (int)sizeof(T))
#define IS_SIGNED(T) ((T)-1 < 0)
#define HIGHEST(T) ((T)(~0UL >> (64 - BITS(T) + IS_SIGNED(T))))
#define LOWEST(T) ((T)~HIGHEST(T))

// Set for each program: whether its options allow fast, less exact mathematics.
extern __constant int __clkernels_relaxed_math;
