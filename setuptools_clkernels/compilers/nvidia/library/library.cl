// The built-in functions of OpenCL C for NVIDIA GPUs, a file a family.
//
// This is compiled once to bitcode, from which each program takes what it calls.
// clang declares no built-ins here, so a family must follow those that it uses.

#include "overloads.h"
#include "libdevice.h"

#include "portable.cl"

#include "work_item.cl"
#include "synchronisation.cl"
#include "async_copy.cl"
#include "atomic.cl"
#include "math_native.cl"
#include "math.cl"
#include "math_parts.cl"
#include "half_storage.cl"
#include "image.cl"
