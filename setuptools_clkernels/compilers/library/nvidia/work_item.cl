// Work-item functions. The driver may split a range into several grids, and tells
// each where it lies through the %envreg registers. The integer widths below are
// the driver's own, so that very large ranges give what a source build gives.

#define REGISTER(name, ptx) int name(void) __asm("llvm.nvvm.read.ptx.sreg." ptx);
#define BY_AXIS(name, x, y, z, otherwise)                                     \
  REGISTER(name##_x, x) REGISTER(name##_y, y) REGISTER(name##_z, z)           \
  static BUILTIN int name(uint axis) {                                        \
    return axis == 0 ? name##_x() : axis == 1 ? name##_y()                    \
         : axis == 2 ? name##_z() : otherwise;                                \
  }
BY_AXIS(item_in_group, "tid.x", "tid.y", "tid.z", 0)
BY_AXIS(group_size, "ntid.x", "ntid.y", "ntid.z", 1)
BY_AXIS(group_in_grid, "ctaid.x", "ctaid.y", "ctaid.z", 0)
BY_AXIS(first_group, "envreg0", "envreg1", "envreg2", 0)
BY_AXIS(first_item, "envreg3", "envreg4", "envreg5", 0)
BY_AXIS(group_count, "envreg6", "envreg7", "envreg8", 1)
REGISTER(dimensions, "envreg9")

BUILTIN uint get_work_dim(void) { return dimensions(); }
BUILTIN size_t get_local_id(uint axis) { return item_in_group(axis); }
BUILTIN size_t get_local_size(uint axis) { return group_size(axis); }
BUILTIN size_t get_num_groups(uint axis) { return group_count(axis); }

BUILTIN size_t get_group_id(uint axis) {
  return (int)((uint)first_group(axis) + group_in_grid(axis));
}
BUILTIN size_t get_global_size(uint axis) {
  return (int)((uint)group_count(axis) * group_size(axis));
}
BUILTIN size_t get_global_offset(uint axis) {
  return (int)(first_item(axis) - (uint)first_group(axis) * group_size(axis));
}
// Most kernels keep only the low half, which is quicker to work out alone. With the
// size read first, ptxas picks the quicker way to read the group's number.
BUILTIN size_t get_global_id(uint axis) {
  uint size = group_size(axis), group = group_in_grid(axis), item = item_in_group(axis);
  int first = first_item(axis);
  uint low = group * size + (item + first);
  ulong whole = (ulong)group * size + item + first;
  return (whole & 0xffffffff00000000) | low;
}

BUILTIN size_t get_enqueued_local_size(uint axis) { return get_local_size(axis); }
BUILTIN size_t get_local_linear_id(void) {
  return (item_in_group(2) * group_size(1) + item_in_group(1)) * group_size(0) +
         item_in_group(0);
}
BUILTIN size_t get_global_linear_id(void) {
  size_t id = 0;
  for (int axis = 2; axis >= 0; axis--)
    id = id * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
  return id;
}
