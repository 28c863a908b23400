kernel void by_builtin(global int *out) {
#if __has_builtin(__builtin_bit_cast)
  *out = 1;
#endif
}
