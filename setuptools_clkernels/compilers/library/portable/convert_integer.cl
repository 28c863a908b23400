// convert_<type><width>[_sat][_<rounding>] between integers, and the macros for the rest.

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

#define FROM_INTEGERS(To, S, U)                                      \
  INTEGER_FROM_INTEGER(To, char) INTEGER_FROM_INTEGER(To, uchar)     \
  INTEGER_FROM_INTEGER(To, short) INTEGER_FROM_INTEGER(To, ushort)   \
  INTEGER_FROM_INTEGER(To, int) INTEGER_FROM_INTEGER(To, uint)       \
  INTEGER_FROM_INTEGER(To, long) INTEGER_FROM_INTEGER(To, ulong)
EACH_INTEGER(FROM_INTEGERS)
