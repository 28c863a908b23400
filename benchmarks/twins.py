"""Times the kernels that an unchanged program launches, against their prebuilt twins.

The program runs with plain pyopencl. At a kernel's largest launch, its buffers are saved,
and the source build and the prebuilt one take turns on them. So does a second source
build, which shows how much two copies of the same code differ, in time and in results.
"""

import math
import re
import zlib
from itertools import pairwise
from statistics import geometric_mean, median, quantiles
from typing import NamedTuple

from .support import ms, print_table

SHORTEST = 8e-6  # below this, a launch measures the queue and not the code
FEWEST_TURNS, MOST_TURNS, SECONDS_FOR_TURNS = 11, 101, 0.1


class Timing(NamedTuple):
    kernel: str
    program: str  # a checksum, since generated kernels share their names
    turns: list  # each has the seconds of source, of prebuilt, and of source again
    same_bits: list  # whether the last two leave the buffers as the first does


class Twins:
    """Patches pyopencl, so that each kernel has its twins, with the same arguments."""

    def __init__(self, cl, loader):
        self.cl, self.loader = cl, loader
        self.programs, self.largest, self.timings = {}, {}, {}
        self.enqueue = cl.enqueue_nd_range_kernel
        cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = self.launch
        cl.Program.build = self.building(cl.Program.build)
        for name in dir(cl.Kernel):
            if re.fullmatch(r"_?set_arg(_(?!types).*)?", name):
                setattr(cl.Kernel, name, self.setting(getattr(cl.Kernel, name)))

    def building(self, build):
        def build_all(program, options=None, *arguments, **named):
            text = vars(program).get("_source")
            if not text or isinstance(program, self.loader.Program):
                return build(program, options, *arguments, **named)
            context = program._context
            build(program, options, *arguments, **named)
            ours = self.loader.Program(context, text).build(options)
            if self.loader.origin(ours).format != "source":
                twins = [ours, build(self.cl.Program(context, text), options)]
                checksum = f"{zlib.crc32(f'{text}{options}'.encode()):08x}"
                self.programs[program.int_ptr] = program, checksum, twins
            return program

        return build_all

    def setting(self, set_arguments):
        def set_on_all(kernel, *given):
            state = vars(kernel)
            if "twins" not in state and kernel.program.int_ptr in self.programs:
                _, checksum, programs = self.programs[kernel.program.int_ptr]
                twins = [self.cl.Kernel(p, kernel.function_name) for p in programs]
                state.update(twins=twins, checksum=checksum, buffers={})
            if "twins" in state:
                for twin in state["twins"]:
                    set_arguments(twin, *given)
                flat = given[0] if isinstance(given[0], tuple) else given
                for position, value in pairwise(flat):
                    if isinstance(value, self.cl.MemoryObjectHolder):
                        state["buffers"][position] = value
            return set_arguments(kernel, *given)

        return set_on_all

    def launch(self, queue, kernel, size, *rest, **named):
        if "twins" in vars(kernel):
            key = kernel.function_name, kernel.checksum
            if math.prod(size) > self.largest.get(key, 0):
                self.largest[key] = math.prod(size)
                queue.finish()
                shape = (size, *rest[:2], None, *rest[3:])  # with no events to wait for
                self.timings[key] = Timing(*key, *self.take_turns(queue, kernel, shape))
        return self.enqueue(queue, kernel, size, *rest, **named)

    def take_turns(self, queue, kernel, shape):
        cl, kernels = self.cl, [kernel, *kernel.twins]
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        timed = cl.CommandQueue(queue.context, properties=profiling)
        buffers = [
            b for b in kernel.buffers.values() if b.type == cl.mem_object_type.BUFFER
        ]
        saved = [cl.Buffer(queue.context, 0, buffer.size) for buffer in buffers]

        def copy(targets, sources):
            for target, source in zip(targets, sources, strict=True):
                cl._cl._enqueue_copy_buffer(timed, source, target)

        def turn(number):
            """Each goes first in its turn."""
            events = {}
            for step in range(len(kernels)):
                index = (number + step) % len(kernels)
                events[index] = self.enqueue(timed, kernels[index], *shape)
                copy(buffers, saved)
            timed.finish()
            times = (events[index].profile for index in range(len(kernels)))
            return [(time.end - time.start) * 1e-9 for time in times]

        def checksums(one):
            self.enqueue(timed, one, *shape)
            sums = [_checksum(cl, timed, buffer) for buffer in buffers]
            copy(buffers, saved)
            return sums

        copy(saved, buffers)
        expected, *others = map(checksums, kernels)
        affordable = int(SECONDS_FOR_TURNS / max(turn(0)[0], SHORTEST))
        turns = [turn(n) for n in range(min(max(affordable, FEWEST_TURNS), MOST_TURNS))]
        return turns, [other == expected for other in others]


def _checksum(cl, queue, buffer):
    """Through a copy, since a buffer may be closed to the host."""
    readable, content = cl.Buffer(queue.context, 0, buffer.size), bytearray(buffer.size)
    cl.enqueue_copy(queue, readable, buffer)
    cl.enqueue_copy(queue, content, readable)
    return zlib.crc32(content)


def report(timings_of_packages):
    """A table from the slowest kernel to the fastest, and their mean."""
    timed = []
    for package, timings in timings_of_packages.items():
        for kernel, program, turns, (is_same, repeats) in timings:
            seconds = median(plain for plain, _, _ in turns)
            low, speed, high = quantiles(plain / ours for plain, ours, _ in turns)
            control = median(plain / again for plain, _, again in turns)
            row = [package, f"`{kernel}`", program, ms(seconds), f"{speed:.3f}x"]
            row += [f"{low:.2f} to {high:.2f}", f"{control:.3f}x"]
            row.append("equal" if is_same else "differ" if repeats else "vary anyway")
            if seconds >= SHORTEST:
                timed.append((speed, control, row))
    speeds, controls, rows = zip(*sorted(timed), strict=True)
    header = ["package", "kernel", "program", "source", "speed", "quartiles"]
    print_table([*header, "source again", "buffers"], rows)
    for name, ratios in ("prebuilt", speeds), ("source again", controls):
        print(
            f"{len(ratios)} kernels, {name}: geometric mean {geometric_mean(ratios):.3f}x,",
            f"median {median(ratios):.2f}x, from {min(ratios):.2f}x to {max(ratios):.2f}x,",
            f"{sum(ratio < 0.95 for ratio in ratios)} under 0.95x\n",
        )
