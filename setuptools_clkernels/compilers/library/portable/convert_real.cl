// Conversions to and from float and double.

// The GPU saturates whether asked to or not. `via` is libdevice's name for the 32- or
// 64-bit type on the way. NaN gives what the driver gives: 0 if neither type has 64
// bits, and otherwise only the top bit, although OpenCL asks for 0 under _sat.
#define ROUNDED_TO_INTEGER(suffix, mode, To, From, via)                             \
  CONVERT(To, From, suffix,                                                         \
          sizeof(To) < 4 && sizeof(From) == 8 && isnan(x)                           \
              ? (To)(1UL << (BITS(To) - 1))                                         \
              : convert_##To##_sat(__nv_##From##2##via##_##mode(x)))                \
  CONVERT(To, From, _sat##suffix, convert_##To##suffix(x))
#define INTEGER_FROM_REAL(To, From, via) \
  ROUNDED_TO_INTEGER(, rz, To, From, via) EACH_ROUNDING(ROUNDED_TO_INTEGER, To, From, via)

#define TO_INTEGER(To, via) INTEGER_FROM_REAL(To, float, via) INTEGER_FROM_REAL(To, double, via)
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
