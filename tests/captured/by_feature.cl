kernel void by_feature(global int *out) {
#ifdef cl_khr_fp16
  *out = 1;
#endif
}
