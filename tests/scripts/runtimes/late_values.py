"""Loads the program `late0` with a new value, and then with a value of another type."""

import pyopencl as cl
from pkg._clkernels import Program, default_context, origin
from prelude import answer

from tests import late_uses

VALUE = 0x1234_5678_9ABC


def build(long_value):
    text, options = late_uses.program(0, {**late_uses.KNOWN, "LONG": long_value})
    return Program(default_context(), text).build(options)


program = build(str(VALUE))
(binary,) = program.binaries
loaded = {
    "origin": origin(program)[:2],
    "log": program.get_build_info(program.devices[0], cl.program_build_info.LOG).strip(),
    "copies": binary.count(VALUE.to_bytes(8, "little")),
}
answer(loaded, origin(build("3")).format)
