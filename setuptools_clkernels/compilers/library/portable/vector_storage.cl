// vload and vstore. The address need only be aligned for one element.

#define LOAD_LANE(s, i, N) p[offset * N + i]
#define STORE_LANE(s, i, N) (p[offset * N + i] = x.s)

#define VLOAD(space, N, T)                                  \
  BUILTIN T##N vload##N(size_t offset, const space T *p) {  \
    return (T##N)(LANES##N(LOAD_LANE, N));                  \
  }
#define VSTORE(space, N, T) \
  BUILTIN void vstore##N(T##N x, size_t offset, space T *p) { LANES##N(STORE_LANE, N); }

#define STORAGE_OF_WIDTH(N, T) EACH_SPACE(VLOAD, N, T) EACH_WRITABLE_SPACE(VSTORE, N, T)
#define STORAGE(T, S, U) EACH_VECTOR(STORAGE_OF_WIDTH, T)
EACH_TYPE(STORAGE)
