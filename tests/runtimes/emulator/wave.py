"""The registers of 32 work-items, read and written by their names in assembly text.

A kind is a type as an instruction's name has it, such as f32 or u16.
"""

import ctypes
import re

import numpy as np

from .disassembly import LONGEST, disassemble

VCC, EXEC = 106, 126
_NAMED = {"vcc_lo": VCC, "vcc_hi": VCC + 1, "null": 124, "exec_lo": EXEC}
_REGISTER = re.compile(r"([sv])\[?(\d+)(?::\d+\])?(?:\.([lh]))?")
_LANES = np.arange(32, dtype=np.uint32)


def dtype_of(kind):
    return np.dtype(
        f"{kind[0].replace('b', 'u')}{-(-int(kind[1:].replace('24', '32')) // 8)}"
    )


def lanes_of(mask):
    return (mask >> _LANES & 1).astype(bool)


class Wave:
    def __init__(self, address):
        self.address, self.condition = address, False
        self.scalars = np.zeros(128, np.uint32)
        self.vectors = np.zeros((256, 32), np.uint32)

    def fetch(self):
        text, length = disassemble(ctypes.string_at(self.address, LONGEST))
        self.address += length
        return text

    @property
    def active(self):
        return lanes_of(self.scalars[EXEC])

    def read(self, operand, kind):
        """A value for each lane."""
        if found := re.fullmatch(r"-([sv|].*)|neg\((.*)\)", operand):
            return -self.read(found[1] or found[2], kind)
        if operand.startswith("|"):
            return abs(self.read(operand.strip("|"), kind))
        dtype = dtype_of(kind)
        values = self._bits(operand, kind).astype(f"u{dtype.itemsize}").view(dtype)
        return values << 8 >> 8 if kind.endswith("24") else values

    def _bits(self, operand, kind):
        if operand in _NAMED:
            return np.full(32, self.scalars[_NAMED[operand]] * (operand != "null"))
        if found := _REGISTER.fullmatch(operand):
            file = self.scalars if found[1] == "s" else self.vectors
            low, high = file[int(found[2]) :][:2].astype(np.uint64)
            return np.broadcast_to((high << 32 | low) >> 16 * (found[3] == "h"), 32)
        size = dtype_of(kind).itemsize
        if "." in operand:
            return np.full(32, operand, f"f{size}").view(f"u{size}")
        is_high_half = kind == "f64" and operand.startswith("0x") and len(operand) <= 10
        return np.full(32, (int(operand, 0) << 32 * is_high_half) % 2**64, np.uint64)

    def write(self, operand, values):
        """Bools make a mask. A row of words for each lane fills as many registers."""
        if values.dtype == bool:
            values = np.full(32, ((values & self.active) << _LANES).sum(), np.uint32)
        file, number, half = _REGISTER.fullmatch(
            f"s{_NAMED[operand]}" if operand in _NAMED else operand
        ).groups()
        if values.itemsize == 2:
            halves = self.vectors[int(number)].view(np.uint16)[half == "h" :: 2]
            np.copyto(halves, values.view(np.uint16), where=self.active)
            return
        words = np.ascontiguousarray(values).view(np.uint32).reshape(32, -1).T
        for place, word in enumerate(words, int(number)):
            if file == "s":
                self.scalars[place] = word[0]
            else:
                np.copyto(self.vectors[place], word, where=self.active)
