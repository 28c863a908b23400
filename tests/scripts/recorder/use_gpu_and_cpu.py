"""Runs one kernel on the posing NVIDIA device, and one on the local CPU device."""

import pyopencl as cl


def context_with(device_type):
    for platform in cl.get_platforms():
        properties = [(cl.context_properties.PLATFORM, platform)]
        context = cl.Context(dev_type=cl.device_type.ALL, properties=properties)
        if context.devices[0].type & device_type:
            return context
    raise AssertionError("no such device")


gpu = context_with(cl.device_type.GPU)
cpu = context_with(cl.device_type.CPU)
assert gpu.devices != cpu.devices
assert "NVIDIA" in cl.create_some_context(False).devices[0].name

for name, context in (("on_gpu", gpu), ("on_cpu", cpu)):
    queue = cl.CommandQueue(context)
    device = queue.device
    platform = device.platform
    assert ("NVIDIA" in device.name) == (context is gpu)
    assert ("NVIDIA" in platform.name) == (context is gpu)
    position = cl.get_platforms().index(platform)
    assert cl.get_platforms()[position].get_devices() == [device]
    program = cl.Program(context, f"kernel void {name}() {{}}").build()
    cl.Kernel(program, name)(queue, (1,), None).wait()
