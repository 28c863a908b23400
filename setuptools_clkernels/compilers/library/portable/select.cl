// any, all, select and bitselect.

#define OR_LANE(s, i, unused) (some |= x.s)
#define AND_LANE(s, i, unused) (every &= x.s)
#define ANY_ALL(N, T)                                                             \
  BUILTIN int any(T##N x) { T some = 0; LANES##N(OR_LANE, ); return some < 0; }   \
  BUILTIN int all(T##N x) { T every = -1; LANES##N(AND_LANE, ); return every < 0; }
#define SIGN_BITS(T, S, U)               \
  BUILTIN int any(T x) { return x < 0; } \
  BUILTIN int all(T x) { return x < 0; } \
  EACH_VECTOR(ANY_ALL, T)
EACH_SIGNED(SIGN_BITS)

// `?:` tests a scalar against zero and a lane by its top bit, just as select does.
#define SELECT(N, T, S, U)                                                    \
  BUILTIN T##N select(T##N a, T##N b, S##N c) { return c ? b : a; }           \
  BUILTIN T##N select(T##N a, T##N b, U##N c) { return AS(S##N, c) ? b : a; } \
  BUILTIN T##N bitselect(T##N a, T##N b, T##N c) {                            \
    U##N bits = (AS(U##N, a) & ~AS(U##N, c)) | (AS(U##N, b) & AS(U##N, c));   \
    return AS(T##N, bits);                                                    \
  }
#define SELECTS(T, S, U) EACH_WIDTH(SELECT, T, S, U)
EACH_TYPE(SELECTS)
