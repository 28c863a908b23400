"""Builds a program on the device that looks fastest, by the measure that silx has."""

import pyopencl as cl


def speed(device):
    weight = 4 if device.type & cl.device_type.CPU else 1
    return weight * device.max_compute_units * device.max_clock_frequency


gpu, cpu = (platform.get_devices()[0] for platform in cl.get_platforms())
assert cpu.max_clock_frequency == cpu.get_info(cl.device_info.MAX_CLOCK_FREQUENCY) > 0
fastest = max(cpu, gpu, key=speed)
print(f"The CPU has {cpu.max_compute_units} cores.")
print(f"The fastest is {fastest.name}.")
cl.Program(cl.Context([fastest]), "kernel void k() {}").build()
