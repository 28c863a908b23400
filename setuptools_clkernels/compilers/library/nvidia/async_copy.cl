// Asynchronous copies. The work-items share the copying at once, so that waiting
// for an event is only a barrier.

#define COPY(N, V, to_space, from_space, to_stride, from_stride)                     \
  BUILTIN event_t async_work_group_strided_copy(to_space V *to,                      \
      const from_space V *from, size_t count, size_t stride, event_t event) {        \
    uint items = group_size(0) * group_size(1) * group_size(2);                      \
    for (size_t i = get_local_linear_id(); i < count; i += items)                    \
      STORE(N, to + i * to_stride, from[i * from_stride]);                           \
    return event;                                                                    \
  }                                                                                  \
  BUILTIN event_t async_work_group_copy(to_space V *to, const from_space V *from,    \
                                        size_t count, event_t event) {               \
    return async_work_group_strided_copy(to, from, count, 1, event);                 \
  }

#define COPIES(N, T)                          \
  COPY(N, T##N, __local, __global, 1, stride) \
  COPY(N, T##N, __global, __local, stride, 1) \
  BUILTIN void prefetch(const __global T##N *p, size_t count) {}
#define COPIES_OF(T, S, U) EACH_WIDTH(COPIES, T)
EACH_TYPE(COPIES_OF)

BUILTIN CONVERGENT void wait_group_events(int count, event_t *events) { __syncthreads(); }
