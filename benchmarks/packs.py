"""Unchanged applications under a pack, which is made on this machine at the same size.

They need the dependency group `applications`. APPLICATIONS names those to run, and may
name xtrack if that is installed. With PROFILE, the packs are made as that device.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from . import corpus
from .applications import LATE_DEFINES, OTHER, difference
from .support import (
    CLKERNELS,
    environment_with,
    folder_for,
    in_fresh_process,
    ms,
    print_table,
)

NAMES = os.environ.get("APPLICATIONS", "").split() or [*LATE_DEFINES, "reikna_fft"]
RUNS = 3


def prepare():
    return {name: make(name) for name in NAMES}


def make(name):
    folder = folder_for(f"packs/{name}")
    if not any(folder.glob("*.whl")):
        code = f"from benchmarks import workflows; workflows.{name}({OTHER})()"
        command = [*CLKERNELS, "pack", "--name", f"{name}_pack", "--into", folder]
        command += ["--as", os.environ["PROFILE"]] if "PROFILE" in os.environ else []
        command += ["--", sys.executable, "-Wignore", "-c", code]
        subprocess.run(command, cwd=corpus.ROOT, check=True)
    return next(folder.glob("*.whl"))


def run(name, results_file):
    """Seconds of work, after the imports and the driver's start. It knows of no pack."""
    import numpy as np
    import pyopencl as cl

    from . import workflows

    driver, work = (
        cl.create_some_context(interactive=False),
        getattr(workflows, name)(OTHER),
    )
    start = perf_counter()
    results = work()
    seconds = perf_counter() - start
    np.savez(results_file, *results)
    del driver
    return seconds


def measure_one(name, wheel, scratch):
    """Work and whole process: plain from cold, plain from warm, and with the pack from cold."""
    plain, packed = (
        environment_with(scratch / f"{name}-{len(wheels)}", wheels)
        for wheels in ([], [wheel])
    )

    def timed(python, side, caches):
        start = perf_counter()
        file, caches = scratch / f"{side}.npz", scratch / f"{name}-{side}-{caches}"
        return in_fresh_process(
            run, name, file, caches=caches, python=python
        ), perf_counter() - start

    runs = [
        [*timed(plain, "plain", n), *timed(plain, "plain", n), *timed(packed, "ours", n)]
        for n in range(RUNS)
    ]
    times = [median(column) for column in zip(*runs, strict=True)]
    return times, difference(scratch / "plain.npz", scratch / "ours.npz")


def measure(wheels):
    rows, totals = [], [0] * 6
    with tempfile.TemporaryDirectory() as scratch:
        for name, wheel in wheels.items():
            times, largest = measure_one(name, wheel, Path(scratch))
            totals = list(map(sum, zip(totals, times, strict=True)))
            size = f"{wheel.stat().st_size / 1e6:.1f} MB"
            rows.append([name, *_columns(times), size, f"{largest:.0e}"])
    header = [
        "package",
        "plain, cold",
        "plain, warm",
        "pack, cold",
        "sooner",
        "of a warm start",
    ]
    header += ["whole processes", "size", "difference"]
    print_table(header, [*rows, ["all", *_columns(totals), "", ""]])


def _columns(times):
    (cold, warm, ours), whole = times[::2], times[1::2]
    ratios = f"{cold / ours:.1f}x", f"{ours / warm:.2f}x"
    return [ms(cold), ms(warm), ms(ours), *ratios, ", ".join(f"{s:.2f} s" for s in whole)]
