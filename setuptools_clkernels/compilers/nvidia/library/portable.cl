// The families that need nothing of the GPU but a few libdevice functions.
// The tests also run these on a CPU driver, against that driver's own.

#include "relational.cl"
#include "math_exact.cl"
#include "integer.cl"
#include "common.cl"
#include "geometric.cl"
#include "convert.cl"
#include "vector_storage.cl"
#include "shuffle.cl"
