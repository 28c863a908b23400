// Forms that no single instruction covers.

#define LDEXP(N, T)                                         \
  __attribute__((overloadable)) T##N ldexp(T##N, int##N);   \
  WITH_SCALAR_Y(N, ldexp, T, int)
EACH_VECTOR(LDEXP, float)
EACH_VECTOR(LDEXP, double)

#define AS_A_CAST(suffix, unused, To, From) CONVERT(To, From, suffix, x)
#define WITHOUT_ROUNDING(To, From) AS_A_CAST(, , To, From) EACH_ROUNDING(AS_A_CAST, To, From)
WITHOUT_ROUNDING(float, float)
WITHOUT_ROUNDING(double, float)
WITHOUT_ROUNDING(double, double)
WITHOUT_ROUNDING(double, char)
WITHOUT_ROUNDING(double, uchar)
WITHOUT_ROUNDING(double, short)
WITHOUT_ROUNDING(double, ushort)
WITHOUT_ROUNDING(double, int)
WITHOUT_ROUNDING(double, uint)

#define ROUNDED(suffix, unused, From, instruction)                               \
  __attribute__((overloadable)) double __spirv_##instruction##_Rdouble##suffix(From); \
  CONVERT(double, From, suffix, __spirv_##instruction##_Rdouble##suffix(x))
AS_A_CAST(, , double, long) EACH_ROUNDING(ROUNDED, long, ConvertSToF)
AS_A_CAST(, , double, ulong) EACH_ROUNDING(ROUNDED, ulong, ConvertUToF)

// The back end spaces these by three elements, where OpenCL says four.
#define LOAD_THREE(space, unused)                                                    \
  __attribute__((overloadable)) float3 vload_half3(size_t, const space half *);      \
  BUILTIN float3 vloada_half3(size_t offset, const space half *p) {                  \
    return vload_half3(0, p + 4 * offset);                                           \
  }
EACH_SPACE(LOAD_THREE, )

// The back end gives the plain copy a 32-bit stride, which drivers refuse, and takes a
// whole local array for one element.
#define COPY(V, to, from)                                                                \
  INSTRUCTION event_t __spirv_GroupAsyncCopy(int, to V *, const from V *, size_t, size_t, \
                                             event_t);                                   \
  BUILTIN event_t async_work_group_strided_copy(to V *p, const from V *q, size_t n,      \
                                                size_t stride, event_t e) {              \
    return __spirv_GroupAsyncCopy(SCOPE_local, p, q, n, stride, e);                      \
  }                                                                                      \
  BUILTIN event_t async_work_group_copy(to V *p, const from V *q, size_t n, event_t e) { \
    return async_work_group_strided_copy(p, q, n, 1, e);                                 \
  }
#define COPIES(N, T) COPY(T##N, __local, __global) COPY(T##N, __global, __local)
#define COPIES_OF(T, S, U) EACH_WIDTH(COPIES, T)
EACH_TYPE(COPIES_OF)

// The back end leaves the fourth element unset.
#define DIMENSIONS(access)                                                               \
  INSTRUCTION int get_image_width(access image3d_t), get_image_height(access image3d_t), \
      get_image_depth(access image3d_t);                                                 \
  BUILTIN int4 get_image_dim(access image3d_t image) {                                   \
    return (int4)(get_image_width(image), get_image_height(image), get_image_depth(image), 0); \
  }
DIMENSIONS(read_only)
DIMENSIONS(write_only)
