// A stand-in for the HSA layer beneath AMD's OpenCL runtime, to be preloaded.
// STAND_IN_GPU names the GPU. Its memory is the host's, and kernels are skipped
// unless a dispatcher is set.

#pragma once
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "hsa/hsa.h"
#include "hsa/hsa_ext_amd.h"

#define SUCCEED return HSA_STATUS_SUCCESS
// Gives the answer of a query, whose last parameter is always called `out`.
#define ANSWER(type, value) do { *(type *)out = (value); SUCCEED; } while (0)

enum { PAGE = 4096 };

// With a page to spare, since a kernel may read a little past its arguments.
static inline void *zeroed_pages(size_t bytes) {
  size_t size = (bytes / PAGE + 2) * PAGE;
  return memset(aligned_alloc(PAGE, size), 0, size);
}
