// The built-ins that LLVM's SPIR-V back end leaves undefined or translates wrongly.
// All others become instructions, which the driver implements.

#include "overloads.h"

#include "portable/select.cl"
#include "portable/convert_integer.cl"

#include "spirv/atomic.cl"
#include "spirv/mixed_forms.cl"
