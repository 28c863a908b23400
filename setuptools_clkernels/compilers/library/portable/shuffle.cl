// shuffle and shuffle2. A tree of selects keeps the vector in registers: indexing it
// with the mask made a bitonic sort twenty times slower.

#define PICK_FROM_HALVES(M, T)                          \
  static BUILTIN T pick(T##M x, uint lane) {            \
    T low = pick(x.lo, lane), high = pick(x.hi, lane);  \
    return lane & (M / 2) ? high : low;                 \
  }
#define PICK_FROM_TWO(M, T)                             \
  static BUILTIN T pick(T##M x, T##M y, uint lane) {    \
    T low = pick(x, lane), high = pick(y, lane);        \
    return lane & M ? high : low;                       \
  }

#define PICKED(s, i, ...) pick(__VA_ARGS__, (uint)mask.s)
#define SHUFFLE(N, M, T, U)                                                          \
  BUILTIN T##N shuffle(T##M x, U##N mask) { return (T##N)(LANES##N(PICKED, x)); }    \
  BUILTIN T##N shuffle2(T##M x, T##M y, U##N mask) {                                 \
    return (T##N)(LANES##N(PICKED, x, y));                                           \
  }
#define SHUFFLES_FROM(M, T, U)                 \
  PICK_FROM_HALVES(M, T) PICK_FROM_TWO(M, T)   \
  SHUFFLE(2, M, T, U) SHUFFLE(4, M, T, U) SHUFFLE(8, M, T, U) SHUFFLE(16, M, T, U)

#define SHUFFLES(T, S, U)                               \
  static BUILTIN T pick(T x, uint lane) { return x; }   \
  SHUFFLES_FROM(2, T, U) SHUFFLES_FROM(4, T, U) SHUFFLES_FROM(8, T, U) SHUFFLES_FROM(16, T, U)
EACH_TYPE(SHUFFLES)
