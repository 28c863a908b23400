kernel void refused(global int *out) { *out = sub_group_reduce_add(1); }
