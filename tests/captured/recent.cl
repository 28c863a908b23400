// This instruction came with sm_80 and PTX 7.0.
kernel void recent(global int *out) {
  asm("redux.sync.add.s32 %0, %0, 1;" : "+r"(*out));
}
