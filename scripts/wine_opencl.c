// The one call of pyopencl's that Wine's OpenCL 1.2 lacks. See wine.sh.
// It links to no C library, which zig would first take over a minute to build.
#include <stdint.h>

#define CL_QUEUE_PROPERTIES 0x1093

void *clCreateCommandQueue(void *context, void *device, uint64_t flags, int *status);

int DllMainCRTStartup(void) { return 1; }

void *clCreateCommandQueueWithProperties(void *context, void *device,
                                         const uint64_t *properties, int *status) {
  uint64_t flags = 0;
  for (; properties && properties[0]; properties += 2)
    if (properties[0] == CL_QUEUE_PROPERTIES) flags = properties[1];
  return clCreateCommandQueue(context, device, flags, status);
}
