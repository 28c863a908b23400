"""Runs the kernels that AMD's runtime queues as a gfx1100.

It knows only what small
kernels need: 32 work-items, integers, floats and global memory. Its reciprocals and roots
are exact, unlike a GPU's. Importing it hands it to the runtime.
"""

import ctypes
import struct

import numpy as np

from .instructions import execute
from .wave import EXEC, Wave

MOST_STEPS = 100_000
failures = []  # why a launch could not be run


def _launch(packet, queue):
    fields = struct.unpack("<4x3H2x3I8x2Q", ctypes.string_at(packet, 48))
    local, whole, (kernel, arguments) = fields[:3], fields[3:6], fields[6:]
    if local != whole or whole[0] > 32 or whole[1:] != (1, 1):
        raise NotImplementedError(f"a range of {whole}")
    entry, properties = struct.unpack("<16xq32xH", ctypes.string_at(kernel, 58))
    # The scalar registers that a kernel may ask for, by the bits of its properties.
    offered = {1: packet, 2: queue, 3: arguments, 4: 0}
    given = np.uint64([value for bit, value in offered.items() if properties >> bit & 1])
    wave = Wave(kernel + entry)
    wave.scalars[: 2 * len(given)] = given.view(np.uint32)
    wave.scalars[EXEC], wave.vectors[0] = 2 ** whole[0] - 1, range(32)
    for _ in range(MOST_STEPS):
        if (instruction := wave.fetch()) == "s_endpgm":
            return
        execute(wave, instruction)
    raise RuntimeError("a wave does not end")


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
def _dispatch(packet, queue):
    try:
        with np.errstate(all="ignore"):
            _launch(packet, queue)
    except Exception as error:  # it cannot pass through the runtime
        failures.append(repr(error)[:200])


ctypes.CDLL(None).stand_in_set_dispatcher(_dispatch)
