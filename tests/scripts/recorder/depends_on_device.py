"""Builds programs that depend on the device and on the arguments, as real packages do.

The first argument is the define SIZE. Each further one is the VALUE of one more program.
"""

import sys
import warnings

import pyopencl as cl

FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"


class OwnContext(cl.Context):
    pass


def build(value, *options):
    text = f"#define VALUE {value}\n{FILL}"
    # pyopencl accepts options that can be iterated only once.
    return cl.Program(context, text).build(option for option in options).fill


warnings.simplefilter("ignore")
sys.excepthook = lambda kind, error, traceback: print(error)

if cl.get_platforms()[0].get_devices(cl.device_type.GPU):
    context = cl.Context(dev_type=cl.device_type.GPU)
else:
    context = cl.create_some_context(False)
assert isinstance(context, cl.Context)
assert isinstance(OwnContext(context.devices), cl.Context)
device = cl.Context.from_int_ptr(context.int_ptr).devices[0]

query = cl.kernel_work_group_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE
multiple = build(1).get_work_group_info(query, device)
print("DEVICE", device.name, device.platform.name, multiple)
build("LOCAL + SIZE", f"-DLOCAL={device.local_mem_size}", f"-DSIZE={sys.argv[1]}")
for extra_value in sys.argv[2:]:
    build(extra_value)
