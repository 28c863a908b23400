"""What the loader adds to a start, in fresh processes that have imported pyopencl."""

import json
import os
import subprocess
import sys
import tempfile
from statistics import median

from . import corpus
from .support import cache_variables, ms, prebuilt, print_table

RUNS = 31
# Not through `in_fresh_process`, whose own imports would be the loader's too.
MEASURE = """
import sys, time
marks = [time.perf_counter()]
import pyopencl as cl
marks.append(time.perf_counter())
context = cl.create_some_context(interactive=False)
marks.append(time.perf_counter())
import pkg._clkernels as loader
marks.append(time.perf_counter())
first = loader.load_program("sort", context)
marks.append(time.perf_counter())
second = loader.load_program("sort", context, defines={"T": "int"})
marks.append(time.perf_counter())
assert "source" not in (loader.origin(first).format, loader.origin(second).format)
print([after - before for before, after in zip(marks, marks[1:])])
"""
EXAMPLE = corpus.ROOT / "example_project"


def prepare():
    return prebuilt("loader/pkg", lambda _: EXAMPLE).parent


def measure(folder):
    def run(caches):
        environment = {**os.environ, **cache_variables(caches)}
        command = [sys.executable, "-c", MEASURE]
        return json.loads(subprocess.check_output(command, cwd=folder, env=environment))

    with tempfile.TemporaryDirectory() as caches:
        runs = [run(caches) for _ in range(RUNS)]
    pyopencl, _, imported, first, later = map(median, zip(*runs, strict=True))
    print_table(
        ["import", "share of pyopencl's import", "first load", "a later load"],
        [[ms(imported), f"{imported / pyopencl:.2f}", ms(first), ms(later)]],
    )
