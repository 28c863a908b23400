// A bitonic sort of n elements of type T, for any n.

#include "network.h"

// A macro, since `values` is global in one use and local in the other.
#define PASS(values, item, n)                                                \
    {                                                                        \
        Hand hand;                                                           \
        deal(&hand, item, run, reach);                                       \
        FOR_EACH(k) hand.value[k] = hand.at[k] < n ? values[hand.at[k]] : 0; \
        take_steps(&hand, run, reach, n);                                    \
        FOR_EACH(k) if (hand.at[k] < n) values[hand.at[k]] = hand.value[k];  \
    }

// Three steps, if their pairs reach past a work-group's tile. Otherwise, in local
// memory, all steps from there on that stay within the tile.
kernel void sort(global T *data, local T *tile, uint n, uint run, uint reach) {
    uint items = get_local_size(0), item = get_local_id(0), size = HELD * items;
    bool is_wide = reach >= size;
    if (is_wide) PASS(data, get_global_id(0), n)

    uint start = size * get_group_id(0);
    uint count = is_wide ? 0 : min(size, sub_sat(n, start));
    for (uint i = item; i < count; i += items) tile[i] = data[start + i];
    while (reach < size) {
        barrier(CLK_LOCAL_MEM_FENCE);
        PASS(tile, item, count)
        reach = reach >= HELD ? reach / HELD : (run *= 2);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < count; i += items) data[start + i] = tile[i];
}
