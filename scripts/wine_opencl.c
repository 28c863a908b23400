// The one call of pyopencl's that Wine's OpenCL 1.2 lacks. See wine.sh.
#include <stdint.h>
#include <windows.h>

#define CL_QUEUE_PROPERTIES 0x1093

typedef void *(*CreateQueue)(void *context, void *device, uint64_t flags, int *status);

void *clCreateCommandQueueWithProperties(void *context, void *device,
                                         const uint64_t *properties, int *status) {
  uint64_t flags = 0;
  for (; properties && properties[0]; properties += 2)
    if (properties[0] == CL_QUEUE_PROPERTIES) flags = properties[1];
  FARPROC create = GetProcAddress(LoadLibraryA("opencl.dll"), "clCreateCommandQueue");
  return ((CreateQueue)create)(context, device, flags, status);
}
