"""Checks that each way from an object to its device leads to the device of its context."""

import pyopencl as cl

WORK_GROUP_SIZE = cl.kernel_work_group_info.WORK_GROUP_SIZE


def check(context, device, kernel_name):
    queue = cl.CommandQueue(context)
    program = cl.Program(context, f"kernel void {kernel_name}() {{}}").build()
    from_binary = cl.Program(context, program.devices, program.binaries).build()
    kernel = cl.Kernel(program, kernel_name)
    event = kernel(queue, (1,), None)
    event.wait()
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    reported = {
        "context": context.devices[0],
        "queue": queue.device,
        "queue's context": queue.context.devices[0],
        "program": program.devices[0],
        "program's get_info": program.get_info(cl.program_info.DEVICES)[0],
        "program's context": program.context.devices[0],
        "program from a binary": from_binary.devices[0],
        "kernel's program": kernel.program.devices[0],
        "kernel's context": kernel.context.devices[0],
        "event's queue": event.command_queue.device,
        "buffer's context": buffer.context.devices[0],
    }
    for way, found in reported.items():
        assert (found, found.name) == (device, device.name), way
        size = kernel.get_work_group_info(WORK_GROUP_SIZE, found)
        assert size == device.max_work_group_size, way


posing_platform, local_platform = cl.get_platforms()
(gpu,) = posing_platform.get_devices()
(cpu,) = local_platform.get_devices()
assert gpu.max_work_group_size != cpu.max_work_group_size
assert gpu.ip_version_intel != cpu.ip_version_intel
check(cl.Context([gpu]), gpu, "on_gpu")
check(cl.Context([cpu]), cpu, "on_cpu")

properties = [(cl.context_properties.PLATFORM, local_platform)]
check(cl.Context(properties=properties), cpu, "on_cpu")

part = cpu.create_sub_devices([cl.device_partition_property.EQUALLY, 1])[0]
assert (part.type, part.parent_device) == (cpu.type, cpu)
assert cl.Context([part]).devices[0].name == cpu.name
