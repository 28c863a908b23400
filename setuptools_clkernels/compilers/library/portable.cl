// The families that need nothing of the GPU but a few libdevice functions.
// The tests also run these on a CPU driver, against that driver's own.

#include "portable/relational.cl"
#include "portable/select.cl"
#include "portable/math_exact.cl"
#include "portable/integer.cl"
#include "portable/common.cl"
#include "portable/geometric.cl"
#include "portable/convert_integer.cl"
#include "portable/convert_real.cl"
#include "portable/vector_storage.cl"
#include "portable/shuffle.cl"
