// vload_half and vstore_half. The "a" forms are aligned, so they move a whole vector
// at once, and space 3-element vectors as 4-element ones.

UNARY(float, __from_half, ushort,
      float real;
      __asm__("cvt.f32.f16 %0, %1;" : "=f"(real) : "h"(x));
      return real)

#define TO_HALF_FROM(T, reg, type, suffix, mode)                                     \
  UNARY(ushort, __to_half##suffix, T, ushort bits;                                   \
        __asm__("cvt." mode ".f16." type " %0, %1;" : "=h"(bits) : reg(x));          \
        return bits)

#define LOAD_HALF(space, unused)                                                     \
  BUILTIN float vload_half(size_t offset, const space half *p) {                     \
    return __from_half(((const space ushort *)p)[offset]);                           \
  }
#define LOAD_HALVES(space, N)                                                        \
  BUILTIN float##N vload_half##N(size_t offset, const space half *p) {               \
    return __from_half(vload##N(offset, (const space ushort *)p));                   \
  }                                                                                  \
  BUILTIN float##N vloada_half##N(size_t offset, const space half *p) {              \
    return __from_half(((const space ushort##N *)p)[offset]);                        \
  }
#define LOADS(N, unused) EACH_SPACE(LOAD_HALVES, N)
EACH_SPACE(LOAD_HALF, )
EACH_VECTOR(LOADS, )

#define STORE_HALF(space, T, suffix)                                                 \
  BUILTIN void vstore_half##suffix(T x, size_t offset, space half *p) {              \
    ((space ushort *)p)[offset] = __to_half##suffix(x);                              \
  }
#define STORE_HALVES(space, N, T, suffix)                                            \
  BUILTIN void vstore_half##N##suffix(T##N x, size_t offset, space half *p) {        \
    vstore##N(__to_half##suffix(x), offset, (space ushort *)p);                      \
  }                                                                                  \
  BUILTIN void vstorea_half##N##suffix(T##N x, size_t offset, space half *p) {       \
    /* Storing a ushort3 could overwrite the fourth element. */                      \
    if (N == 3) vstore_half##N##suffix(x, 0, p + 4 * offset);                        \
    else ((space ushort##N *)p)[offset] = __to_half##suffix(x);                      \
  }
#define STORES_OF_WIDTH(N, T, suffix) EACH_WRITABLE_SPACE(STORE_HALVES, N, T, suffix)
#define STORES_FROM(T, reg, type, suffix, mode)   \
  TO_HALF_FROM(T, reg, type, suffix, mode)        \
  EACH_WRITABLE_SPACE(STORE_HALF, T, suffix)      \
  EACH_VECTOR(STORES_OF_WIDTH, T, suffix)
#define STORES(suffix, mode) \
  STORES_FROM(float, "f", "f32", suffix, mode) STORES_FROM(double, "d", "f64", suffix, mode)
STORES(, "rn") STORES(_rte, "rn") STORES(_rtz, "rz") STORES(_rtp, "rp") STORES(_rtn, "rm")
