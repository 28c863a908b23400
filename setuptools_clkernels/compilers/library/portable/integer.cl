// Integer functions.

#define INTEGER(T, S, U)                                                              \
  UNARY(U, abs, T, return x < 0 ? -(U)x : (U)x)                                       \
  BINARY(U, abs_diff, T, T,                                                           \
         if (BITS(T) == 64) return x > y ? (U)x - (U)y : (U)y - (U)x;                 \
         return IS_SIGNED(T) ? __nv_sad(x, y, 0) : __nv_usad(x, y, 0))                \
  BINARY(T, max, T, T, return x < y ? y : x)                                          \
  BINARY(T, min, T, T, return y < x ? y : x)                                          \
  TERNARY(T, clamp, return min(max(x, y), z))                                         \
  EACH_VECTOR(WITH_SCALAR_Y, max, T, T)                                               \
  EACH_VECTOR(WITH_SCALAR_Y, min, T, T)                                               \
  EACH_VECTOR(WITH_SCALAR_BOUNDS, clamp, T)                                           \
  BINARY(T, add_sat, T, T, T sum;                                                     \
         return !__builtin_add_overflow(x, y, &sum) ? sum                             \
                : y < 0 ? LOWEST(T) : HIGHEST(T))                                     \
  BINARY(T, sub_sat, T, T, T difference;                                              \
         return !__builtin_sub_overflow(x, y, &difference) ? difference               \
                : y < 0 ? HIGHEST(T) : LOWEST(T))                                     \
  BINARY(T, hadd, T, T, return (x & y) + ((x ^ y) >> 1))                              \
  BINARY(T, rhadd, T, T, return (x | y) - ((x ^ y) >> 1))                             \
  BINARY(T, rotate, T, T, uint by = y & (BITS(T) - 1);                                \
         return (U)x << by | (U)x >> (-by & (BITS(T) - 1)))                           \
  UNARY(T, popcount, T, return BITS(T) < 64 ? __builtin_popcount((U)x)                \
                                            : __builtin_popcountl((U)x))              \
  UNARY(T, clz, T, return x == 0         ? BITS(T)                                    \
                          : BITS(T) < 64 ? __builtin_clz((U)x) - (32 - BITS(T))       \
                                         : __builtin_clzl((U)x))                      \
  UNARY(T, ctz, T, return popcount((T)(~(U)x & ((U)x - 1))))
EACH_INTEGER(INTEGER)

// Products of the types that have one twice as wide, W.
#define WIDENING(T, U, W)                                                            \
  BINARY(T, mul_hi, T, T, if (BITS(T) < 32) return (W)x * (W)y >> BITS(T);           \
         return IS_SIGNED(T) ? __nv_mulhi(x, y) : __nv_umulhi(x, y))                 \
  TERNARY(T, mad_sat, return clamp((W)((W)x * (W)y + z), (W)LOWEST(T), (W)HIGHEST(T))) \
  BINARY(W, upsample, T, U, return (ulong)x << BITS(T) | y)
WIDENING(char, uchar, short)
WIDENING(uchar, uchar, ushort)
WIDENING(short, ushort, int)
WIDENING(ushort, ushort, uint)
WIDENING(int, uint, long)
WIDENING(uint, uint, ulong)

BINARY(long, mul_hi, long, long, return __nv_mul64hi(x, y))
BINARY(ulong, mul_hi, ulong, ulong, return __nv_umul64hi(x, y))
TERNARY(ulong, mad_sat, return mul_hi(x, y) ? ULONG_MAX : add_sat(x * y, z))
// As in the driver, a result that needs just one bit more wraps around.
TERNARY(long, mad_sat,
        ulong low = (ulong)x * (ulong)y + (ulong)z;
        long high = mul_hi(x, y) + (z >> 63) + (low < (ulong)z);
        return high > 0 ? LONG_MAX : high < -1 ? LONG_MIN : (long)low)

#define MAD_HI(T, S, U) TERNARY(T, mad_hi, return (U)mul_hi(x, y) + (U)z)
EACH_INTEGER(MAD_HI)

// Past 24 bits, the driver's mul24 is the GPU's instruction, and its mad24 a full product.
BINARY(int, mul24, int, int, return __nv_mul24(x, y))
BINARY(uint, mul24, uint, uint, return __nv_umul24(x, y))
TERNARY(int, mad24, return (uint)x * y + z)
TERNARY(uint, mad24, return x * y + z)
