"""Builds launch shapes into a PoCL binary.

PoCL compiles a kernel again at its first launch with each new local size, unless the
binary already holds code for that shape.
"""

import math
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyopencl as cl

from .driver import required_size
from .store import Launch

MOST_OPEN_LAUNCHES = 16  # for each kernel, of launches that leave the local size to PoCL
SMALL_GRID = 65535  # PoCL has separate code for ranges that are narrower than this
_PROBE = """
kernel void probe(global ulong *size) {
    if (get_global_id(0) == 0 && get_global_id(1) == 0 && get_global_id(2) == 0)
        for (int axis = 0; axis < 3; axis++) size[axis] = get_local_size(axis);
}
"""


def binary_with_shapes(
    context: cl.Context,
    program: cl.Program,
    build_again: Callable[[], cl.Program],
    launches: Sequence[Launch],
) -> bytes | None:
    """Return the program's binary with these launches built in, or None to be called again.

    A shape has variants, such as with and without an offset, and one process can compile
    only one variant. So each variant takes a new process, in the same working folder.
    """
    kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
    wanted: dict[str, set[str]] = defaultdict(set)
    for launch in worth_building(launches):
        for name in [launch.kernel] if launch.kernel else kernels:
            if name in kernels:
                wanted[name] |= _shape_names(context, kernels[name], launch)
    by_variant: dict[str, list[str]] = defaultdict(list)
    for shape in sorted(set().union(*wanted.values())):
        by_variant[shape.lstrip("0123456789-")].append(shape)
    if not by_variant:
        return program.binaries[0]

    turn = len(list(Path().glob("turn-*")))
    Path(f"turn-{turn}").touch()
    shapes = list(by_variant.values())[turn]
    os.environ["POCL_BINARY_SPECIALIZE_WG"] = ",".join(shapes)
    program.get_info(cl.program_info.BINARIES)
    del os.environ["POCL_BINARY_SPECIALIZE_WG"]
    # That compiled each shape for every kernel, and each needless one slows down loading.
    for name in kernels:
        for shape in set(shapes) - wanted[name]:
            for folder in Path("pocl").glob(f"*/*/{name}/{shape}"):
                shutil.rmtree(folder)
    is_last_turn = turn + 1 == len(by_variant)
    return build_again().binaries[0] if is_last_turn else None


def worth_building(launches: Sequence[Launch]) -> Iterator[Launch]:
    """Yield each launch that gives a local size, and each kernel's largest of the others."""
    open_launches: Counter[str] = Counter()
    for launch in sorted(launches, key=lambda launch: -math.prod(launch.global_size)):
        if not launch.local_size:
            open_launches[launch.kernel] += 1
        if launch.local_size or open_launches[launch.kernel] <= MOST_OPEN_LAUNCHES:
            yield launch


def _shape_names(context: cl.Context, kernel: cl.Kernel, launch: Launch) -> set[str]:
    """Return the names under which PoCL looks for the code of a launch."""
    device = context.devices[0]
    required = required_size(kernel, device)
    local = launch.local_size
    if not local:
        local = required if any(required) else _size_picked_by_pocl(context, launch)
    local = (*local, 1, 1)[:3]
    is_too_large = math.prod(local) > device.max_work_group_size
    if is_too_large or (any(required) and local != required):
        return set()  # such a launch would fail
    name = "-".join(map(str, local)) + ("" if launch.has_offset else "-goffs0")
    if not launch.global_size:
        return {name, f"{name}-smallgrid"}
    return {f"{name}-smallgrid" if max(launch.global_size) < SMALL_GRID else name}


def _size_picked_by_pocl(context: cl.Context, launch: Launch) -> tuple[int, ...]:
    """Find out which local size PoCL picks on this machine if the caller gives none."""
    size = np.ones(3, np.uint64)
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, size.nbytes)
    cl.Program(context, _PROBE).build().probe(queue, launch.global_size, None, buffer)
    cl.enqueue_copy(queue, size, buffer)
    return tuple(map(int, size))
