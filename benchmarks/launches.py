"""Steady speed of every kernel that the six applications launch, on their own data.

Each workflow runs with plain pyopencl. At a kernel's largest launch, its buffers are
saved, and the source build and the prebuilt one take turns on them. A star marks a
program that names a late define.
"""

import math
import os
import zlib
from itertools import pairwise
from statistics import geometric_mean, median, quantiles

from . import applications
from .support import import_loader, in_fresh_process, ms, print_table

SIZES = {"sasmodels": 20_000, "gputools": 1536}
SIZE, TURNS = 2000, 21  # at 2048, a scan of silx writes past a page, and crashes
SHORTEST = 8e-6  # below this, a launch measures the queue and not the code
# The compiler's settings were chosen by the kernels of the half named "tuned on".
HALVES = {0: "tuned on", 1: "held out"}

prepare = applications.prepare


class Twins:
    """Gives each kernel of a source build a prebuilt twin with the same arguments."""

    def __init__(self, cl, loader, late_defines):
        self.cl, self.loader, self.late_defines = cl, loader, late_defines
        self.programs, self.results = {}, {}
        self.enqueue = cl.enqueue_nd_range_kernel
        cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = self.launch
        cl.Program.build = self.building(cl.Program.build)
        for name in [
            name for name in dir(cl.Kernel) if name.lstrip("_").startswith("set_arg")
        ]:
            if "set_args" not in name and "dtypes" not in name and "types" not in name:
                setattr(cl.Kernel, name, self.setting(getattr(cl.Kernel, name)))

    def building(self, build):
        def build_both(program, options=None, *arguments, **named):
            if isinstance(program, self.loader.Program):
                return build(program, options, *arguments, **named)
            text = program._source
            twin = self.loader.Program(program._context, text).build(options)
            build(program, options, *arguments, **named)
            if self.loader.origin(twin).format != "source":
                self.programs[program.int_ptr] = program, twin, text
            return program

        return build_both

    def setting(self, set_arguments):
        def set_on_both(kernel, *given):
            state = vars(kernel)
            if "twin" not in state and (pair := self.programs.get(kernel.program.int_ptr)):
                state.update(twin=self.cl.Kernel(pair[1], kernel.function_name), buffers={})
            if "twin" in state:
                set_arguments(state["twin"], *given)
                flat = given[0] if isinstance(given[0], tuple) else given
                for position, value in pairwise(flat):
                    if isinstance(value, self.cl.MemoryObjectHolder):
                        state["buffers"][position] = value
            return set_arguments(kernel, *given)

        return set_on_both

    def launch(self, queue, kernel, size, *rest, **named):
        key = kernel.program.int_ptr, kernel.function_name
        if "twin" in vars(kernel) and math.prod(size) > self.results.get(key, [0])[0]:
            queue.finish()
            shape = (size, *rest[:2], None, *rest[3:])
            text = self.programs[key[0]][2]
            self.results[key] = (
                math.prod(size),
                key[1],
                any(name in text for name in self.late_defines),
                self.take_turns(queue, kernel, shape),
            )
        return self.enqueue(queue, kernel, size, *rest, **named)

    def take_turns(self, queue, kernel, shape):
        cl = self.cl
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        timed = cl.CommandQueue(queue.context, properties=profiling)
        buffers = [
            b for b in kernel.buffers.values() if b.type == cl.mem_object_type.BUFFER
        ]
        saved = [cl.Buffer(queue.context, 0, buffer.size) for buffer in buffers]

        def copy(targets, sources):
            for target, source in zip(targets, sources, strict=True):
                cl._cl._enqueue_copy_buffer(timed, source, target)

        def seconds(one):
            event = self.enqueue(timed, one, *shape)
            copy(buffers, saved)
            timed.finish()
            return (event.profile.end - event.profile.start) * 1e-9

        copy(saved, buffers)
        return [(seconds(kernel), seconds(kernel.twin)) for _ in range(TURNS + 1)][1:]


def run(name, folder):
    import pyopencl as cl

    twins = Twins(cl, import_loader(folder), applications.LATE_DEFINES[name])
    from . import workflows

    getattr(workflows, name)(SIZES.get(name, SIZE))()
    return [found[1:] for found in twins.results.values()]


def measure(folders):
    halves = {half: [] for half in HALVES}
    for name, folder in folders.items():
        for kernel, is_late, turns in in_fresh_process(run, name, folder):
            plain, ours = map(median, zip(*turns, strict=True))
            low, _, high = quantiles(a / b for a, b in turns)
            row = [name + "*" * is_late, f"`{kernel}`", ms(plain), ms(ours)]
            row += [f"{plain / ours:.2f}x", f"{low:.2f} to {high:.2f}"]
            if plain >= SHORTEST:
                halves[zlib.crc32(kernel.encode()) % 2].append((plain / ours, row))
    for half, found in halves.items():
        if HALVES[half] in os.environ.get("HALF", HALVES[half]):
            speeds, rows = zip(*sorted(found), strict=True)
            print_table(
                ["package", "kernel", "source", "prebuilt", "speed", "quartiles"], rows
            )
            print(f"{len(speeds)} kernels {HALVES[half]}: geometric mean", end=" ")
            print(
                f"{geometric_mean(speeds):.3f}x, from {speeds[0]:.2f}x to {speeds[-1]:.2f}x\n"
            )
