"""Uses a subclass of our Program, as packages do with pyopencl's."""

from pathlib import Path

import pyopencl as cl
from pkg._clkernels import Program, default_context, origin
from prelude import answer, value_of

context = default_context()
text = Path("cl/fill.cl").read_text()


class Own(Program):
    def __init__(self, source):
        self.cache = {}
        super().__init__(context, source)
        self.build(options="-Iin -DA -DB=2 -cl-mad-enable")


def outcome(kernel):
    return [origin(kernel).format, value_of(kernel)]


program = Own(text)
assert isinstance(program, cl.Program)
assert program.context == context
assert program.source == program.get_info(cl.program_info.SOURCE) == text
assert program.kernel_names == "fill"
assert not hasattr(program, "other")
first = outcome(cl.Kernel(program, "fill"))
answer(first, outcome(program.build("-Iin -DA=3 -DB=0").all_kernels()[0]))
