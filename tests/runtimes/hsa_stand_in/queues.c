// Signals and queues. Ringing a doorbell runs the queue at once, in the caller's thread.

#include "common.h"
#include <pthread.h>
#include <unistd.h>

#include "hsa/amd_hsa_queue.h"
#include "hsa/amd_hsa_signal.h"

enum { POLL_MICROSECONDS = 200 };

typedef void Dispatcher(hsa_kernel_dispatch_packet_t *, amd_queue_t *);
static Dispatcher *dispatch;
void stand_in_set_dispatcher(Dispatcher *dispatcher) { dispatch = dispatcher; }

static amd_signal_t *state_of(hsa_signal_t signal) { return (amd_signal_t *)signal.handle; }

hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t count,
                               const hsa_agent_t *consumers, hsa_signal_t *signal) {
  signal->handle = (uint64_t)calloc(1, sizeof(amd_signal_t));
  state_of(*signal)->value = value;
  SUCCEED;
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t value, uint32_t count,
                                   const hsa_agent_t *consumers, uint64_t attributes,
                                   hsa_signal_t *signal) {
  return hsa_signal_create(value, count, consumers, signal);
}

// Never freed: a handler's thread may still be watching.
hsa_status_t hsa_signal_destroy(hsa_signal_t signal) { SUCCEED; }

hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal) {
  return state_of(signal)->value;
}

void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  __atomic_add_fetch(&state_of(signal)->value, value, __ATOMIC_SEQ_CST);
}

void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_add_relaxed(signal, -value);
}

void hsa_signal_silent_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  state_of(signal)->value = value;
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t last_packet) {
  state_of(signal)->value = last_packet;
  amd_queue_t *queue = (amd_queue_t *)state_of(signal)->queue_ptr;
  if (!queue) return;  // no doorbell
  hsa_kernel_dispatch_packet_t *ring = queue->hsa_queue.base_address;
  for (; (int64_t)queue->read_dispatch_id <= last_packet; queue->read_dispatch_id++) {
    hsa_kernel_dispatch_packet_t *packet = ring + queue->read_dispatch_id % queue->hsa_queue.size;
    if ((packet->header & 0xFF) == HSA_PACKET_TYPE_KERNEL_DISPATCH && dispatch)
      dispatch(packet, queue);
    if (packet->completion_signal.handle)
      hsa_signal_subtract_relaxed(packet->completion_signal, 1);
    packet->header = HSA_PACKET_TYPE_INVALID;
  }
}

void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_store_screlease(signal, value);
}

static bool holds(int64_t value, hsa_signal_condition_t condition, int64_t bound) {
  switch (condition) {
  case HSA_SIGNAL_CONDITION_EQ: return value == bound;
  case HSA_SIGNAL_CONDITION_NE: return value != bound;
  case HSA_SIGNAL_CONDITION_LT: return value < bound;
  default: return value >= bound;
  }
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal,
                                             hsa_signal_condition_t condition,
                                             hsa_signal_value_t bound, uint64_t nanoseconds,
                                             hsa_wait_state_t how) {
  for (uint64_t waited = 0; waited < nanoseconds; waited += 1000 * POLL_MICROSECONDS) {
    if (holds(state_of(signal)->value, condition, bound)) break;
    usleep(POLL_MICROSECONDS);
  }
  return state_of(signal)->value;
}

typedef struct {
  hsa_signal_t signal;
  hsa_signal_condition_t condition;
  hsa_signal_value_t bound;
  hsa_amd_signal_handler handler;
  void *data;
} Watch;

static void *keep_watch(void *argument) {
  Watch *watch = argument;
  for (bool again = true; again; usleep(POLL_MICROSECONDS)) {
    hsa_signal_value_t value = hsa_signal_wait_scacquire(
        watch->signal, watch->condition, watch->bound, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
    again = watch->handler(value, watch->data);
  }
  free(watch);
  return NULL;
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition,
                                          hsa_signal_value_t bound,
                                          hsa_amd_signal_handler handler, void *data) {
  Watch *watch = malloc(sizeof *watch);
  *watch = (Watch){signal, condition, bound, handler, data};
  pthread_t thread;
  pthread_create(&thread, NULL, keep_watch, watch);
  pthread_detach(thread);
  SUCCEED;
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                              uint32_t private_bytes, uint32_t local_bytes, hsa_queue_t **out) {
  amd_queue_t *queue = zeroed_pages(sizeof *queue);
  queue->hsa_queue = (hsa_queue_t){
      .type = type,
      .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
      .base_address = zeroed_pages(size * sizeof(hsa_kernel_dispatch_packet_t)),
      .size = size};
  hsa_signal_create(0, 0, NULL, &queue->hsa_queue.doorbell_signal);
  state_of(queue->hsa_queue.doorbell_signal)->queue_ptr = (void *)queue;
  ANSWER(hsa_queue_t *, &queue->hsa_queue);
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *queue) { SUCCEED; }

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t *queue, hsa_amd_queue_priority_t priority) {
  SUCCEED;
}

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t *queue, uint64_t count) {
  return __atomic_fetch_add(&((amd_queue_t *)queue)->write_dispatch_id, count, __ATOMIC_SEQ_CST);
}

uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *queue) {
  return ((amd_queue_t *)queue)->write_dispatch_id;
}

uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *queue) {
  return ((amd_queue_t *)queue)->read_dispatch_id;
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue) {
  return hsa_queue_load_read_index_relaxed(queue);
}

// Profiling: everything takes one tick.

hsa_status_t hsa_amd_profiling_async_copy_enable(bool enable) { SUCCEED; }
hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t *queue, int enable) { SUCCEED; }

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t agent, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t *time) {
  time->start = 1, time->end = 2;
  SUCCEED;
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal,
                                                   hsa_amd_profiling_async_copy_time_t *time) {
  time->start = 1, time->end = 2;
  SUCCEED;
}
