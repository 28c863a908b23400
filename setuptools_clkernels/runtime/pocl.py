"""Finds the shapes for which PoCL compiles a kernel's launches.

A *shape* is mainly the local size. PoCL compiles a kernel at its first launch with each
shape, unless the binary already holds code for it.
"""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pyopencl as cl

from .driver import required_size
from .store import Launch

MOST_OPEN_LAUNCHES = 16  # for each kernel, of launches that leave the local size to PoCL
SMALL_GRID = 65535  # PoCL has separate code for ranges that are narrower than this
GENERIC = "0-0-0"  # the shape whose code suits any launch, but is slower
_PROBE = """
kernel void probe(global ulong *size) {
    if (get_global_id(0) == 0 && get_global_id(1) == 0 && get_global_id(2) == 0)
        for (int axis = 0; axis < 3; axis++) size[axis] = get_local_size(axis);
}
"""


def worth_building(launches: Sequence[Launch]) -> Iterator[Launch]:
    """Yield each launch that gives a local size, and each kernel's largest of the others."""
    open_launches: Counter[str] = Counter()
    for launch in sorted(launches, key=lambda launch: -math.prod(launch.global_size)):
        if not launch.local_size:
            open_launches[launch.kernel] += 1
        if launch.local_size or open_launches[launch.kernel] <= MOST_OPEN_LAUNCHES:
            yield launch


def shapes_of(
    context: cl.Context, kernel: cl.Kernel, launches: Sequence[Launch]
) -> list[str]:
    """Return the shapes for which the launches would make PoCL compile this kernel."""
    shapes = set()
    for launch in worth_building(launches):
        if launch.kernel in ("", kernel.function_name):
            shapes |= _shape_names(context, kernel, launch)
    if shapes and os.environ.get("POCL_WORK_GROUP_SPECIALIZATION") == "0":
        return [GENERIC]
    return sorted(shapes)


def _shape_names(context: cl.Context, kernel: cl.Kernel, launch: Launch) -> set[str]:
    """Return the names under which PoCL looks for the code of a launch."""
    device = context.devices[0]
    required = required_size(kernel, device)
    local = launch.local_size
    if not local:
        local = required if any(required) else _picked_size(context, launch.global_size)
    local = (*local, 1, 1)[:3]
    is_too_large = math.prod(local) > device.max_work_group_size
    if is_too_large or (any(required) and local != required):
        return set()  # such a launch would fail
    name = "-".join(map(str, local)) + ("" if launch.has_offset else "-goffs0")
    if not launch.global_size:
        return {name, f"{name}-smallgrid"}
    return {f"{name}-smallgrid" if max(launch.global_size) < SMALL_GRID else name}


@cache
def _picked_size(context: cl.Context, global_size: tuple[int, ...]) -> tuple[int, ...]:
    """Find out which local size PoCL picks on this machine if the caller gives none."""
    size = np.ones(3, np.uint64)
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, size.nbytes)
    cl.Program(context, _PROBE).build().probe(queue, global_size, None, buffer)
    cl.enqueue_copy(queue, size, buffer)
    return tuple(map(int, size))
