// A bitonic sort of n elements of type T, for any n.
//
// Every comparison moves the smaller element down, so the positions from n up to
// the next power of two act as if they held the largest value, and are never touched.

#include "order.h"

// The positions that work-item `item` compares when runs of `run` elements are merged,
// at the step whose pairs lie within blocks of 2 * `reach`.
inline uint2 pair(uint item, uint run, uint reach) {
    uint low = 2 * item - (item & (reach - 1));
    return (uint2)(low, low ^ (reach == run ? 2 * run - 1 : reach));
}

#define ORDER(values, at, n)                                   \
    if (at.y < n && comes_before(values[at.y], values[at.x])) { \
        T larger = values[at.x];                               \
        values[at.x] = values[at.y];                           \
        values[at.y] = larger;                                 \
    }

// One step, if its pairs reach past a work-group's tile. Otherwise, in local memory,
// all steps from there on that stay within the tile.
kernel void sort(global T *data, local T *tile, uint n, uint run, uint reach) {
    uint items = get_local_size(0), item = get_local_id(0);
    bool is_wide = reach > items;
    if (is_wide) {
        uint2 at = pair(get_global_id(0), run, reach);
        ORDER(data, at, n)
    }

    uint start = 2 * items * get_group_id(0);
    uint count = is_wide ? 0 : min(2 * items, sub_sat(n, start));
    for (uint i = item; i < count; i += items) tile[i] = data[start + i];
    while (reach <= items) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint2 at = pair(item, run, reach);
        ORDER(tile, at, count)
        reach = reach > 1 ? reach / 2 : (run *= 2);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < count; i += items) data[start + i] = tile[i];
}
