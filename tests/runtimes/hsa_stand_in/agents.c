// One CPU and one GPU, their memory pools, and copies between them.

#include "common.h"
#include <stdio.h>

#include "hsa/hsa_ext_image.h"

enum { CPU = 1, GPU };
enum { HOST_FINE = 1, HOST_COARSE, DEVICE_MEMORY, LOCAL_MEMORY };
static const size_t MEMORY_BYTES = 4ul << 30, LOCAL_BYTES = 65536;
static const char TRIPLE[] = "amdgcn-amd-amdhsa--";

static const char *gpu_name(void) { return getenv("STAND_IN_GPU"); }

hsa_status_t hsa_init(void) { SUCCEED; }
hsa_status_t hsa_shut_down(void) { SUCCEED; }

hsa_status_t hsa_system_get_major_extension_table(uint16_t extension, uint16_t major,
                                                  size_t size, void *table) {
  memset(table, 0, size);
  SUCCEED;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t query, void *out) {
  if (query == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) ANSWER(uint64_t, 1000000000);
  if (query == HSA_SYSTEM_INFO_TIMESTAMP) ANSWER(uint64_t, 1);
  ANSWER(bool, false);
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
  visit((hsa_agent_t){CPU}, data);
  visit((hsa_agent_t){GPU}, data);
  SUCCEED;
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent,
                                    hsa_status_t (*visit)(hsa_isa_t, void *), void *data) {
  return visit((hsa_isa_t){1}, data);
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t query, void *out) {
  if (query == HSA_ISA_INFO_NAME_LENGTH) ANSWER(uint32_t, sizeof TRIPLE + strlen(gpu_name()));
  sprintf(out, "%s%s", TRIPLE, gpu_name());
  SUCCEED;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t query, void *out) {
  switch ((int)query) {
  case HSA_AGENT_INFO_DEVICE:
    ANSWER(int, agent.handle == GPU ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
  case HSA_AGENT_INFO_NAME:
  case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
    strcpy(out, gpu_name());
    SUCCEED;
  case HSA_AMD_AGENT_INFO_UUID:
    strcpy(out, "GPU-XX");
    SUCCEED;
  case HSA_AGENT_INFO_EXTENSIONS:  // so that image kernels compile; no image can be made
    memset(out, 0, 128);
    ANSWER(char, 1 << HSA_EXTENSION_IMAGES);
  case HSA_AGENT_INFO_CACHE_SIZE:
    for (int level = 0; level < 4; level++) ((uint32_t *)out)[level] = 32768;
    SUCCEED;
  case HSA_AGENT_INFO_WORKGROUP_MAX_DIM:
    for (int axis = 0; axis < 3; axis++) ((uint16_t *)out)[axis] = 1024;
    SUCCEED;
  case HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS:
    ((uint32_t *)out)[2] = 8192;  // and on to the other axes
  case HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS:
    ((uint32_t *)out)[1] = 16384;
  case HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS:
  case HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS:
  case HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS: ANSWER(uint32_t, 16384);
  case HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS: ANSWER(uint32_t, 8192);
  case HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES:
  case HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES:
  case HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS: ANSWER(uint32_t, 16);
  case HSA_AMD_AGENT_INFO_HDP_FLUSH: ANSWER(hsa_amd_hdp_flush_t, (hsa_amd_hdp_flush_t){0});
  case HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES: ANSWER(uint64_t, 0);
  case HSA_AGENT_INFO_PROFILE: ANSWER(int, HSA_PROFILE_BASE);
  case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: ANSWER(uint32_t, 1024);
  case HSA_AGENT_INFO_VERSION_MAJOR:
  case HSA_AGENT_INFO_VERSION_MINOR: ANSWER(uint16_t, 1);
  case HSA_AGENT_INFO_WAVEFRONT_SIZE: ANSWER(uint32_t, gpu_name()[3] == '9' ? 64 : 32);
  case HSA_AGENT_INFO_QUEUE_MAX_SIZE: ANSWER(uint32_t, 131072);
  case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
  case HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT: ANSWER(uint32_t, 96);
  case HSA_AMD_AGENT_INFO_CACHELINE_SIZE: ANSWER(uint32_t, 64);
  case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: ANSWER(uint32_t, 32);
  case HSA_AMD_AGENT_INFO_MEMORY_WIDTH: ANSWER(uint32_t, 256);
  case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: ANSWER(uint64_t, 100000000);
  case HSA_AMD_AGENT_INFO_MEMORY_AVAIL: ANSWER(uint64_t, MEMORY_BYTES);
  case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS: ANSWER(bool, false);
  default: ANSWER(uint32_t, 2);  // other counts, clocks and ids
  }
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data) {
  visit((hsa_amd_memory_pool_t){agent.handle == CPU ? HOST_FINE : DEVICE_MEMORY}, data);
  visit((hsa_amd_memory_pool_t){agent.handle == CPU ? HOST_COARSE : LOCAL_MEMORY}, data);
  SUCCEED;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool,
                                          hsa_amd_memory_pool_info_t query, void *out) {
  bool is_local = pool.handle == LOCAL_MEMORY;
  uint32_t fine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT |
                  HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  uint32_t coarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  switch (query) {
  case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
    ANSWER(int, is_local ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
  case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
    ANSWER(uint32_t, pool.handle == HOST_FINE ? fine : coarse);
  case HSA_AMD_MEMORY_POOL_INFO_SIZE: ANSWER(size_t, is_local ? LOCAL_BYTES : MEMORY_BYTES);
  default: ANSWER(size_t, PAGE);  // granules and alignments
  }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t pool,
                                                hsa_amd_agent_memory_pool_info_t query,
                                                void *out) {
  hsa_amd_memory_pool_link_info_t link = {.atomic_support_32bit = true,
                                          .atomic_support_64bit = true,
                                          .link_type = HSA_AMD_LINK_INFO_TYPE_PCIE};
  if (query == HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO)
    ANSWER(hsa_amd_memory_pool_link_info_t, link);
  ANSWER(uint32_t, 1);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size,
                                          uint32_t flags, void **out) {
  ANSWER(void *, zeroed_pages(size));
}

hsa_status_t hsa_amd_memory_pool_free(void *memory) {
  free(memory);
  SUCCEED;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t count, const hsa_agent_t *agents,
                                         const uint32_t *flags, const void *memory) {
  SUCCEED;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void *memory, size_t size, hsa_agent_t *agents,
                                         int count, hsa_amd_memory_pool_t pool,
                                         uint32_t flags, void **out) {
  ANSWER(void *, memory);
}

hsa_status_t hsa_amd_memory_unlock(void *memory) { SUCCEED; }

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t size) {
  memmove(to, from, size);
  SUCCEED;
}

hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t to, hsa_agent_t from,
                                               uint32_t *out) {
  ANSWER(uint32_t, 3);  // two engines are free
}

hsa_status_t hsa_amd_memory_async_copy(void *to, hsa_agent_t to_agent, const void *from,
                                       hsa_agent_t from_agent, size_t size, uint32_t count,
                                       const hsa_signal_t *waits, hsa_signal_t done) {
  memmove(to, from, size);
  hsa_signal_subtract_relaxed(done, 1);
  SUCCEED;
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(
    void *to, hsa_agent_t to_agent, const void *from, hsa_agent_t from_agent, size_t size,
    uint32_t count, const hsa_signal_t *waits, hsa_signal_t done,
    hsa_amd_sdma_engine_id_t engine, bool force) {
  return hsa_amd_memory_async_copy(to, to_agent, from, from_agent, size, count, waits, done);
}
