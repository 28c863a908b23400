// The work-group functions of OpenCL C 2.0. Each warp scans by shuffles, and the warps
// then exchange their totals through local memory.

#define WARP 32
__local long *__clkernels_group_store(void);  // a word for each warp; ir.py defines it

static BUILTIN uint items_in_group(void) {
  return group_size(0) * group_size(1) * group_size(2);
}

// The driver takes only a positive number for true.
BUILTIN CONVERGENT int work_group_all(int x) { return __nvvm_bar0_and(x > 0); }
BUILTIN CONVERGENT int work_group_any(int x) { return __nvvm_bar0_or(x > 0); }

// The value that the lane `distance` below holds. `lanes` has a bit for each that exists.
static BUILTIN CONVERGENT int from_below(int x, uint distance, uint lanes) {
  return __nvvm_shfl_sync_up_i32(lanes, x, distance, 0);
}
static BUILTIN CONVERGENT long from_below(long x, uint distance, uint lanes) {
  int2 halves = AS(int2, x);
  halves = (int2)(from_below(halves.x, distance, lanes), from_below(halves.y, distance, lanes));
  return AS(long, halves);
}

#define ADD(x, y) ((x) + (y))
#define BEFORE_ME 0
#define UP_TO_ME 1
#define ALL_ITEMS 2

// B is the integer of T's size, and `none` is the result for no items.
#define COMBINE(name, combine, T, B, none)                                           \
  static BUILTIN CONVERGENT T collect_##name(T x, int extent) {                      \
    uint item = get_local_linear_id(), lane = item % WARP, warp = item / WARP;       \
    uint count = min(items_in_group() - warp * WARP, (uint)WARP);                    \
    uint lanes = ~0u >> (WARP - count);                                              \
    for (uint distance = 1; distance < WARP; distance *= 2) {                        \
      T below = AS(T, from_below(AS(B, x), distance, lanes));                        \
      if (lane >= distance) x = combine(below, x);                                   \
    }                                                                                \
    __local T *totals = (__local T *)__clkernels_group_store();                      \
    if (lane == count - 1) totals[warp] = x;                                         \
    __syncthreads();                                                                 \
    T before = AS(T, from_below(AS(B, x), 1, lanes));                                \
    uint warps = extent == ALL_ITEMS ? (items_in_group() + WARP - 1) / WARP : warp;  \
    T result = warps ? totals[0] : none;                                             \
    for (uint other = 1; other < warps; other++) result = combine(result, totals[other]); \
    __syncthreads();                                                                 \
    if (extent == ALL_ITEMS || (extent == BEFORE_ME && lane == 0)) return result;    \
    x = extent == BEFORE_ME ? before : x;                                            \
    return warps ? combine(result, x) : x;                                           \
  }                                                                                  \
  BUILTIN CONVERGENT T work_group_reduce_##name(T x) { return collect_##name(x, ALL_ITEMS); } \
  BUILTIN CONVERGENT T work_group_scan_inclusive_##name(T x) {                       \
    return collect_##name(x, UP_TO_ME);                                              \
  }                                                                                  \
  BUILTIN CONVERGENT T work_group_scan_exclusive_##name(T x) {                       \
    return collect_##name(x, BEFORE_ME);                                             \
  }

#define COLLECTIVES(T, B, lowest, highest)                                           \
  COMBINE(add, ADD, T, B, (T)0)                                                      \
  COMBINE(min, min, T, B, (T)highest)                                                \
  COMBINE(max, max, T, B, (T)lowest)                                                 \
  BUILTIN CONVERGENT T work_group_broadcast(T x, size_t i, size_t j, size_t k) {     \
    __local T *shared = (__local T *)__clkernels_group_store();                      \
    if (get_local_id(0) == i && get_local_id(1) == j && get_local_id(2) == k) *shared = x; \
    __syncthreads();                                                                 \
    x = *shared;                                                                     \
    __syncthreads();                                                                 \
    return x;                                                                        \
  }                                                                                  \
  BUILTIN CONVERGENT T work_group_broadcast(T x, size_t i, size_t j) {               \
    return work_group_broadcast(x, i, j, 0);                                         \
  }                                                                                  \
  BUILTIN CONVERGENT T work_group_broadcast(T x, size_t i) {                         \
    return work_group_broadcast(x, i, 0, 0);                                         \
  }
COLLECTIVES(int, int, INT_MIN, INT_MAX)
COLLECTIVES(uint, int, 0, UINT_MAX)
COLLECTIVES(long, long, LONG_MIN, LONG_MAX)
COLLECTIVES(ulong, long, 0, ULONG_MAX)
COLLECTIVES(float, int, -INFINITY, INFINITY)
COLLECTIVES(double, long, -INFINITY, INFINITY)
