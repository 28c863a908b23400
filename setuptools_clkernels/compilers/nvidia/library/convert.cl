// convert_<type><width>[_sat][_<rounding>].

// One conversion for all widths, from the expression for a scalar x.
#define CONVERT_VECTOR(N, To, From, suffix)            \
  BUILTIN To##N convert_##To##N##suffix(From##N x) {   \
    return (To##N)(LANES##N(LANE_OF_1, convert_##To##suffix)); \
  }
#define CONVERT(To, From, suffix, ...)                              \
  BUILTIN To convert_##To##suffix(From x) { return __VA_ARGS__; }   \
  EACH_VECTOR(CONVERT_VECTOR, To, From, suffix)

// F also takes OpenCL's suffix for the rounding, and libdevice's.
#define EACH_ROUNDING(F, ...)                            \
  F(_rte, rn, __VA_ARGS__) F(_rtz, rz, __VA_ARGS__)      \
  F(_rtp, ru, __VA_ARGS__) F(_rtn, rd, __VA_ARGS__)

// Between integers, rounding has no effect.
#define BETWEEN_INTEGERS(suffix, unused, To, From)                                  \
  CONVERT(To, From, suffix, (To)x)                                                  \
  CONVERT(To, From, _sat##suffix,                                                   \
          x < 0 ? ((long)x < (long)LOWEST(To) ? LOWEST(To) : (To)x)                 \
                : ((ulong)x > (ulong)HIGHEST(To) ? HIGHEST(To) : (To)x))
#define INTEGER_FROM_INTEGER(To, From) \
  BETWEEN_INTEGERS(, , To, From) EACH_ROUNDING(BETWEEN_INTEGERS, To, From)

// The GPU saturates whether asked to or not. `via` is libdevice's name for the 32- or
// 64-bit type on the way, which does not always turn NaN into 0.
#define ROUNDED_TO_INTEGER(suffix, mode, To, From, via)                             \
  CONVERT(To, From, suffix, convert_##To##_sat(__nv_##From##2##via##_##mode(x)))    \
  CONVERT(To, From, _sat##suffix, isnan(x) ? 0 : convert_##To##suffix(x))
#define INTEGER_FROM_REAL(To, From, via) \
  ROUNDED_TO_INTEGER(, rz, To, From, via) EACH_ROUNDING(ROUNDED_TO_INTEGER, To, From, via)

#define TO_INTEGER(To, via)                                          \
  INTEGER_FROM_INTEGER(To, char) INTEGER_FROM_INTEGER(To, uchar)     \
  INTEGER_FROM_INTEGER(To, short) INTEGER_FROM_INTEGER(To, ushort)   \
  INTEGER_FROM_INTEGER(To, int) INTEGER_FROM_INTEGER(To, uint)       \
  INTEGER_FROM_INTEGER(To, long) INTEGER_FROM_INTEGER(To, ulong)     \
  INTEGER_FROM_REAL(To, float, via) INTEGER_FROM_REAL(To, double, via)
TO_INTEGER(char, int)
TO_INTEGER(uchar, uint)
TO_INTEGER(short, int)
TO_INTEGER(ushort, uint)
TO_INTEGER(int, int)
TO_INTEGER(uint, uint)
TO_INTEGER(long, ll)
TO_INTEGER(ulong, ull)

#define AS_A_CAST(suffix, unused, To, From) CONVERT(To, From, suffix, (To)x)
#define ROUNDED_TO_REAL(suffix, mode, To, From, name) \
  CONVERT(To, From, suffix, __nv_##name##2##To##_##mode(x))
#define EXACT(To, From) AS_A_CAST(, , To, From) EACH_ROUNDING(AS_A_CAST, To, From)
#define INEXACT(To, From, name) \
  AS_A_CAST(, , To, From) EACH_ROUNDING(ROUNDED_TO_REAL, To, From, name)

EXACT(float, char) EXACT(float, uchar) EXACT(float, short) EXACT(float, ushort)
INEXACT(float, int, int) INEXACT(float, uint, uint)
INEXACT(float, long, ll) INEXACT(float, ulong, ull)
EXACT(float, float) INEXACT(float, double, double)

EXACT(double, char) EXACT(double, uchar) EXACT(double, short) EXACT(double, ushort)
EXACT(double, int) EXACT(double, uint)
INEXACT(double, long, ll) INEXACT(double, ulong, ull)
EXACT(double, float) EXACT(double, double)
