// The built-in functions of OpenCL C for NVIDIA GPUs, a file a family.
//
// This is compiled once to bitcode, from which each program takes what it calls.
// clang declares no built-ins here, so a family must follow those that it uses.

#include "overloads.h"
#include "libdevice.h"
#include "nvidia/constants.h"

#include "portable.cl"

#include "nvidia/work_item.cl"
#include "nvidia/synchronisation.cl"
#include "nvidia/async_copy.cl"
#include "nvidia/atomic.cl"
#include "nvidia/atomic_c11.cl"
#include "nvidia/collective.cl"
#include "nvidia/address_space.cl"
#include "nvidia/math_native.cl"
#include "nvidia/math.cl"
#include "nvidia/power.cl"
#include "nvidia/math_parts.cl"
#include "nvidia/half_storage.cl"
#include "nvidia/image.cl"
