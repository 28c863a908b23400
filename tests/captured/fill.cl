kernel void fill(global int *out) { out[get_global_id(0)] = 100 * N + ceil(M / 7.0f); }
