"""Returns what a caller can learn about the kernels of the program `fill`."""

import pyopencl as cl
from pkg._clkernels import load_program, origin
from prelude import answer


def interface(kernel):
    device, info = kernel.context.devices[0], cl.kernel_work_group_info
    sizes = (info.COMPILE_WORK_GROUP_SIZE, info.LOCAL_MEM_SIZE, info.WORK_GROUP_SIZE)
    facts = [kernel.function_name, kernel.num_args, sorted(kernel.attributes.split())]
    return facts + [kernel.get_work_group_info(query, device) for query in sizes]


def is_refused(kernel, position, value):
    try:
        kernel.set_arg(position, value)
    except cl.LogicError:
        return True
    return False


program = load_program("fill")
kernels = [cl.Kernel(program, name) for name in ("fill", "other")]
sizes = [[is_refused(kernels[0], n, bytes(size)) for size in (16, 32, 64)] for n in (1, 4)]
log = program.get_build_info(program.devices[0], cl.program_build_info.LOG)
answer(origin(program)[:2], list(map(interface, kernels)), sizes, log)
