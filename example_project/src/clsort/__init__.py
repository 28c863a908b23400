"""Sorts NumPy arrays on an OpenCL device."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from ._clkernels import load_kernel

__all__ = ["sort"]

_TYPES = {"float32": "float", "int32": "int", "uint32": "uint", "int64": "long"}
_GROUP = 128  # as in local-sizes
_HELD = 8  # elements for each work-item, as in network.h


def sort(array: npt.ArrayLike, context: cl.Context | None = None) -> np.ndarray:
    """A sorted copy of a 1D array of float32, int32, uint32 or int64."""
    given = np.asarray(array)
    if given.ndim != 1 or given.dtype.name not in _TYPES or given.size >= 2**31:
        raise ValueError(f"give a 1D array of {', '.join(_TYPES)}, under 2**31 long")
    data = given.astype(given.dtype.name)
    if data.size < 2:
        return data
    # `long` is not in the matrix, so it builds from source.
    kernel = load_kernel("sort", context, defines={"T": _TYPES[data.dtype.name]})
    queue = cl.CommandQueue(kernel.context)
    group = min(_GROUP, 1 << queue.device.max_work_group_size.bit_length() - 1)
    items = max(group, (1 << (data.size - 1).bit_length()) // _HELD)
    buffer = cl.Buffer(kernel.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    tile = cl.LocalMemory(_HELD * group * data.itemsize)
    for step in _steps(data.size, _HELD * group):
        kernel(queue, (items,), (group,), buffer, tile, *np.uint32([data.size, *step]))
    cl.enqueue_copy(queue, data, buffer)
    return data


def _steps(length: int, tile: int) -> Iterator[tuple[int, int]]:
    """The (run, reach) of each launch."""
    yield 1, 1  # sorts each tile whole
    run = tile
    while run < length:
        reach = run
        while reach >= tile:
            yield run, reach
            reach //= _HELD
        yield run, reach  # the rest of this merge is within tiles
        run *= 2
