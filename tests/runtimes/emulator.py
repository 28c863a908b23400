"""Runs the kernels that AMD's runtime queues in tinygrad's emulator.

The emulator is in tinygrad's repository only, which must be on the path. It shows no
timing, no hazards between instructions and no faults of the memory model.
"""

import ctypes
import itertools
import os
import struct

from test.mockgpu.amd import emu

ARCHITECTURE = {"11": "rdna3", "12": "rdna4", "94": "cdna", "95": "cdna"}[
    os.environ["STAND_IN_GPU"][3:5]
]
LOCAL_BYTES, DYNAMIC_STACK_BYTES, MOST_STEPS = 65536, 16384, 3_000_000
# Bits of a kernel descriptor's properties.
WAVE_32, USES_DYNAMIC_STACK = 1 << 10, 1 << 11

failures = []  # why the emulator could not run a launch
_decoded = {}  # address -> the instruction's function, the buffers it takes, is it a barrier


class Wave:
    def __init__(self, state, local_memory, scratch_bytes):
        self.state = state
        self.scratch = ctypes.create_string_buffer(scratch_bytes + 64)
        registers = (state.sgpr_buf, state.vgpr_buf, state.accvgpr_buf)
        scalar, vector, accumulator = (buffer._buf.va_addr for buffer in registers)
        memories = map(ctypes.addressof, (local_memory, self.scratch))
        self.buffers = list(
            map(ctypes.c_uint64, (scalar, vector, 0, *memories, accumulator))
        )

    def run_to_a_barrier(self):
        """False once the wave has ended."""
        for _ in range(MOST_STEPS):
            address = self.state.pc
            if address == emu.ENDPGM_PC:
                return False
            if address not in _decoded:
                word = ctypes.c_uint32.from_address(address).value
                if self._skip_cache_operation(word) or self._jump(word):
                    continue
                (program, runtime), instruction = emu._decode_at(address, ARCHITECTURE)
                name = getattr(getattr(instruction, "op", None), "name", "")
                is_barrier = name in ("S_BARRIER", "S_BARRIER_WAIT")
                _decoded[address] = runtime.fxn, program.arg.globals, is_barrier
            function, taken, is_barrier = _decoded[address]
            function(*(self.buffers[number] for number in taken))
            if is_barrier:
                return True
        raise RuntimeError("a wave does not end")

    def _skip_cache_operation(self, word):
        """One follows each OpenCL barrier, and the emulator has no caches."""
        if ARCHITECTURE == "rdna4":
            length = 12 * (word >> 24 == 0xEE and word >> 14 & 0xFF in (43, 44, 79))
        else:
            operations = (43, 44) if ARCHITECTURE == "rdna3" else (40, 41)
            length = 8 * (word >> 26 == 0x38 and word >> 18 & 0x7F in operations)
        self.state.pc += length
        return length

    def _jump(self, word):
        """s_getpc, s_setpc and s_swappc, which tables and calls need and it lacks."""
        operations = dict(
            enumerate(("get", "set", "swap"), 28 if ARCHITECTURE == "cdna" else 71)
        )
        operation = operations.get(word >> 8 & 0xFF)
        if word >> 23 != 0x17D or not operation:
            return False
        state, source, destination = self.state, word & 0xFF, word >> 16 & 0x7F
        target = following = state.pc + 4
        if operation != "get":
            target = state._read_sgpr(source) | state._read_sgpr(source + 1) << 32
        if operation != "set":
            state._write_sgpr(destination, following)
            state._write_sgpr(destination + 1, following >> 32)
        state.pc = target
        return True


def _launch(packet, queue):
    fields = struct.unpack("<4x3H2x3II4x2Q", ctypes.string_at(packet, 48))
    local, whole, (private_bytes, kernel, arguments) = fields[:3], fields[3:6], fields[6:]
    entry, resources, properties = struct.unpack("<16xq28xIH", ctypes.string_at(kernel, 58))
    private_bytes += DYNAMIC_STACK_BYTES * bool(properties & USES_DYNAMIC_STACK)
    lanes = 32 if properties & WAVE_32 else 64
    # The scalar registers that a kernel may ask for, in the order of its properties' bits.
    pointers = [
        [address & 0xFFFFFFFF, address >> 32] for address in (packet, queue, arguments)
    ]
    offered = [[0] * 4, *pointers, [0, 0], [0, 0], [private_bytes]]
    given = [
        word for bit, words in enumerate(offered) if properties >> bit & 1 for word in words
    ]
    local_memory = ctypes.create_string_buffer(LOCAL_BYTES + 64)
    starts = [range(0, extent, step) for extent, step in zip(whole, local, strict=True)]
    for start in itertools.product(*starts):
        size = [
            min(n, extent - at) for n, extent, at in zip(local, whole, start, strict=True)
        ]
        group = [at // n for at, n in zip(start, local, strict=True)]
        items = size[0] * size[1] * size[2]
        shared = (
            items,
            *size,
            arguments,
            resources,
            private_bytes,
            ARCHITECTURE,
            *group,
            given,
        )
        states = (
            emu._init_wave(kernel + entry, n, *shared, lanes)
            for n in range(0, items, lanes)
        )
        waves = [Wave(state, local_memory, private_bytes * lanes) for state in states]
        while waves:
            waves = [wave for wave in waves if wave.run_to_a_barrier()]


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
def _dispatch(packet, queue):
    try:
        _launch(packet, queue)
    except Exception as error:  # it cannot pass through the runtime
        failures.append(repr(error)[:200])


ctypes.CDLL(None).stand_in_set_dispatcher(_dispatch)
