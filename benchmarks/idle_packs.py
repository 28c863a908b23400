"""What three packs cost a Python that they do not help."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from . import corpus
from .support import (
    CLKERNELS,
    environment_with,
    folder_for,
    in_fresh_process,
    ms,
    print_table,
)

STARTS, PROCESSES = 301, 15
BUILD = """
import pyopencl as cl
context = cl.create_some_context(interactive=False)
for n in range(10):
    cl.Program(context, "kernel void k(global int *x) {{ *x = {number}; }}").build(f"-DN={{n}}")
"""


def prepare():
    folder = folder_for("idle-packs")
    for number in range(len(list(folder.glob("*.whl"))), 3):
        command = [*CLKERNELS, "pack", "--name", f"idle{number}", "--into", folder]
        subprocess.run(
            [*command, "--", sys.executable, "-c", BUILD.format(number=number)], check=True
        )
    return sorted(folder.glob("*.whl"))


def missing(programs):
    """Seconds for pyopencl's import, the first build and a later one, less the driver's part."""
    start = perf_counter()
    import pyopencl as cl

    times = [perf_counter() - start]
    context = cl.create_some_context(interactive=False)
    cl._cl._Program.build = lambda *_: None
    cl._PYOPENCL_NO_CACHE = True  # the variable would turn the loader's caches off too
    for _, text, options, _ in programs:
        start = perf_counter()
        cl.Program(context, text).build(options)
        times.append(perf_counter() - start)
    return *times[:2], median(times[2:])


def missing_the_corpus():
    return missing(corpus.entries())


def starting(python):
    start = perf_counter()
    subprocess.run([python, "-c", "pass"], check=True)
    return perf_counter() - start


def measure(wheels):
    with tempfile.TemporaryDirectory() as scratch:
        pythons = [
            environment_with(Path(scratch, str(len(packs))), packs)
            for packs in ([], wheels)
        ]
        starts = [list(map(starting, pythons)) for _ in range(STARTS)]
        misses = [
            [in_fresh_process(missing_the_corpus, python=p) for p in pythons]
            for _ in range(PROCESSES)
        ]
    pairs = {"`python -c pass`": starts}
    for n, name in enumerate(["`import pyopencl`", "the first build", "a later build"]):
        pairs[name] = [[side[n] for side in turn] for turn in misses]
    rows = [
        [
            name,
            *(ms(median(side)) for side in zip(*turns, strict=True)),
            ms(median(b - a for a, b in turns)),
        ]
        for name, turns in pairs.items()
    ]
    print_table(["what", "no pack", "three packs", "later by"], rows)
