// Forms that no single instruction covers.

#define LDEXP(N, T)                                         \
  __attribute__((overloadable)) T##N ldexp(T##N, int##N);   \
  WITH_SCALAR_Y(N, ldexp, T, int)
EACH_VECTOR(LDEXP, float)
EACH_VECTOR(LDEXP, double)

#define UNCHANGED(suffix, unused, To, From) CONVERT(To, From, suffix, x)
#define WITHOUT_ROUNDING(To, From) UNCHANGED(, , To, From) EACH_ROUNDING(UNCHANGED, To, From)
WITHOUT_ROUNDING(float, float)
WITHOUT_ROUNDING(double, float)
WITHOUT_ROUNDING(double, double)
WITHOUT_ROUNDING(double, char)
WITHOUT_ROUNDING(double, uchar)
WITHOUT_ROUNDING(double, short)
WITHOUT_ROUNDING(double, ushort)
WITHOUT_ROUNDING(double, int)
WITHOUT_ROUNDING(double, uint)
