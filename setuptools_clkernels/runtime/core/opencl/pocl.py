"""Builds launch shapes into a PoCL binary.

PoCL compiles each kernel again at its first launch with a new local size, unless
the binary already holds that shape. This runs in a child process, on a private cache.
"""

from __future__ import annotations

import math
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import pyopencl as cl

from ..store.entries import Launch

OPEN_LAUNCHES = 16  # for each kernel
_SMALL_GRID = 65535  # PoCL has other code for ranges that are narrower than this
_PROBE = """
kernel void probe(global ulong *size) {
    if (get_global_id(0) == 0 && get_global_id(1) == 0 && get_global_id(2) == 0)
        for (int axis = 0; axis < 3; axis++) size[axis] = get_local_size(axis);
}
"""


def specialised_binary(
    context: cl.Context,
    program: cl.Program,
    build_again: Callable[[], cl.Program],
    launches: Sequence[Launch],
    turn: int,
) -> bytes | None:
    """None: call again, in a new process with the same cache, for the next turn.

    In one process PoCL makes only one variant of a local size, so each kind of
    variant takes a turn.
    """
    kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
    wanted: dict[str, set[str]] = defaultdict(set)
    for launch in _worth_building(launches):
        for name in [launch.kernel] if launch.kernel else kernels:
            if name in kernels:
                wanted[name] |= _shapes(context, kernels[name], launch)
    by_kind: dict[str, list[str]] = defaultdict(list)
    for shape in sorted(set().union(*wanted.values())):
        by_kind[shape.lstrip("0123456789-")].append(shape)
    if not by_kind:
        return program.binaries[0]
    shapes = list(by_kind.values())[turn]
    os.environ["POCL_BINARY_SPECIALIZE_WG"] = ",".join(shapes)
    program.get_info(cl.program_info.BINARIES)
    del os.environ["POCL_BINARY_SPECIALIZE_WG"]
    # That made each shape for every kernel, and each one slows down loading.
    cache = Path(os.environ["POCL_CACHE_DIR"])
    for name in kernels:
        for shape in set(shapes) - wanted[name]:
            for folder in cache.glob(f"*/*/{name}/{shape}"):
                shutil.rmtree(folder)
    return build_again().binaries[0] if turn + 1 == len(by_kind) else None


def _worth_building(launches: Sequence[Launch]) -> Iterator[Launch]:
    """With its local size left open, each size of a sweep would be compiled for."""
    open_sizes: Counter[str] = Counter()
    for launch in sorted(launches, key=lambda own: -math.prod(own.global_size)):
        open_sizes[launch.kernel] += not launch.local_size
        if launch.local_size or open_sizes[launch.kernel] <= OPEN_LAUNCHES:
            yield launch


def required_size(kernel: cl.Kernel, device: cl.Device) -> tuple[int, ...]:
    """Zeros where the kernel has no reqd_work_group_size."""
    query = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    return tuple(cast("Sequence[int]", kernel.get_work_group_info(query, device)))


def _shapes(context: cl.Context, kernel: cl.Kernel, launch: Launch) -> set[str]:
    """The names under which PoCL looks for this launch's code."""
    device = context.devices[0]
    required = required_size(kernel, device)
    local = launch.local_size or (required if any(required) else _chosen(context, launch))
    local = (*local, 1, 1)[:3]
    if np.prod(local) > device.max_work_group_size or (any(required) and local != required):
        return set()  # it could not be launched so
    name = "-".join(map(str, local)) + ("" if launch.has_offset else "-goffs0")
    if not launch.global_size:
        return {name, f"{name}-smallgrid"}
    return {f"{name}-smallgrid" if max(launch.global_size) < _SMALL_GRID else name}


def _chosen(context: cl.Context, launch: Launch) -> tuple[int, ...]:
    """The local size that PoCL picks here when the caller leaves it open."""
    size = np.ones(3, np.uint64)
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, size.nbytes)
    cl.Program(context, _PROBE).build().probe(queue, launch.global_size, None, buffer)
    cl.enqueue_copy(queue, size, buffer)
    return tuple(map(int, size))
