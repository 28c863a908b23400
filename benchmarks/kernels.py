"""Steady kernel time by the device's clock: the median of alternating launches."""

import json
from statistics import geometric_mean, median

import numpy as np
import pyopencl as cl

from .corpus_load import entries
from .support import import_loader, ms, prebuilt_programs, print_table
from .workloads import Output, Picture, programs, workloads


def prepare():
    folder = prebuilt_programs("kernels", programs)
    if not (folder / "entries.json").exists():
        (folder / "entries.json").write_text(json.dumps(programs()))
    return folder


def to_device(context, argument):
    if isinstance(argument, Picture):
        return cl.image_from_array(context, argument.pixels, 1)
    array = argument.initial if isinstance(argument, Output) else argument
    if isinstance(array, np.ndarray):
        return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
    return argument


def compare(queue, workload, kernels, launches):
    """Each kernel's median seconds, and the largest relative difference of results."""
    # Both kernels get the same buffers, since placement in memory affects speed.
    arguments = [to_device(queue.context, argument) for argument in workload.arguments]
    outputs = [
        (argument.initial, buffer)
        for argument, buffer in zip(workload.arguments, arguments, strict=True)
        if isinstance(argument, Output)
    ]

    def launch(kernel):
        event = kernel(queue, workload.global_size, workload.local_size, *arguments)
        event.wait()
        return (event.profile.end - event.profile.start) * 1e-9

    results = []
    for kernel in kernels:
        for initial, buffer in outputs:
            cl.enqueue_copy(queue, buffer, initial)
        launch(kernel)
        results.append([np.empty_like(initial) for initial, _ in outputs])
        for result, (_, buffer) in zip(results[-1], outputs, strict=True):
            cl.enqueue_copy(queue, result, buffer)
    difference = max(
        np.abs(ours - theirs).max() / np.abs(theirs).max()
        for theirs, ours in zip(*results, strict=True)
    )
    times = [[launch(kernel) for kernel in kernels] for _ in range(launches)]
    return *map(median, zip(*times, strict=True)), difference


def measure(folder):
    loader, listed = import_loader(folder), {e.name: e for e in entries(folder)}
    context = cl.create_some_context(interactive=False)
    profiling = cl.command_queue_properties.PROFILING_ENABLE
    queue = cl.CommandQueue(context, properties=profiling)
    is_gpu = context.devices[0].type & cl.device_type.GPU
    rows, speeds = [], []
    for workload in workloads(4096 if is_gpu else 512):
        entry = listed[workload.program]
        plain = cl.Program(context, entry.text).build(entry.options)
        ours = loader.load_kernel(entry.name, context, entry=workload.kernel)
        kernels = [cl.Kernel(plain, workload.kernel), ours]
        before, after, difference = compare(queue, workload, kernels, 51 if is_gpu else 9)
        speeds.append(before / after)
        row = [workload.kind, f"`{workload.kernel}`", loader.origin(ours).format]
        rows.append(
            [*row, ms(before), ms(after), f"{speeds[-1]:.2f}x", f"{difference:.0e}"]
        )
    header = ["work", "kernel", "format", "source", "prebuilt", "speed", "difference"]
    print_table(header, rows)
    print(f"Geometric mean {geometric_mean(speeds):.2f}x, lowest {min(speeds):.2f}x\n")
