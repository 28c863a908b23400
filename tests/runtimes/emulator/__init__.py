"""Runs the kernels that AMD's runtime queues as a gfx1100.

It knows only what small kernels need: a short range of one dimension, integers, floats and
global memory. Waves run one after the other, so there are no barriers. Its reciprocals and
roots are exact, unlike a GPU's. Importing it hands it to the runtime.
"""

import ctypes
import struct

import numpy as np

from .instructions import execute
from .wave import EXEC, Wave

MOST_STEPS = 100_000
MOST_ITEMS = 128
WAVE_SIZE = 32
failures = []  # why a launch could not be run


def _launch(packet, queue):
    fields = struct.unpack("<4x3H2x3I8x2Q", ctypes.string_at(packet, 48))
    local, whole, (kernel, arguments) = fields[:3], fields[3:6], fields[6:]
    if whole[0] > MOST_ITEMS or whole[0] % local[0] or whole[1:] != (1, 1):
        raise NotImplementedError(f"a range of {whole} in groups of {local}")
    entry, resources, properties = struct.unpack("<16xq28xIH", ctypes.string_at(kernel, 58))
    # The scalar registers that a kernel may ask for, by the bits of its properties.
    offered = {1: packet, 2: queue, 3: arguments, 4: 0}
    given = np.uint64([value for bit, value in offered.items() if properties >> bit & 1])
    # The group's number follows the registers that the kernel has reserved for those.
    group_register = resources >> 1 & 31
    for group in range(whole[0] // local[0]):
        for first in range(0, local[0], WAVE_SIZE):
            wave = Wave(kernel + entry)
            wave.scalars[: 2 * len(given)] = given.view(np.uint32)
            wave.scalars[group_register] = group
            wave.scalars[EXEC] = 2 ** min(WAVE_SIZE, local[0] - first) - 1
            wave.vectors[0] = range(first, first + WAVE_SIZE)
            _run(wave)


def _run(wave):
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
