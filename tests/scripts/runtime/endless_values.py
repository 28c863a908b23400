"""Loads a program for many values of a late define, and counts the programs kept."""

import gc

from pkg._clkernels import by_name, load_kernel, load_program
from prelude import answer, value_of

declared = load_program("fill").int_ptr
held = load_program("fill", defines={"VALUE": 0})
values = [value_of(load_kernel("fill", defines={"VALUE": n})) for n in range(1, 50)]
gc.collect()
again = load_program("fill").int_ptr, load_program("fill", defines={"VALUE": 0}).int_ptr
answer(values, len(set(by_name._built.values())), again == (declared, held.int_ptr))
