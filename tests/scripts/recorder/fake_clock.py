"""Replaces the loader's clock: a program with the comment "takes N" builds in N seconds."""

import re

import pyopencl  # noqa: F401  (this import starts the watcher)
from _clk.runtime import building

now = 0
real_remember_origin = building.remember_origin


def remember_origin(program, *args):
    global now
    real_remember_origin(program, *args)
    for seconds in re.findall(r"takes (\d+)", program.source):
        now += int(seconds)


building.remember_origin = remember_origin
building.perf_counter = lambda: now
