"""Unchanged applications under a pack, which is made on this machine at the same size.

They need the dependency group `applications`. APPLICATIONS names those to run, and may
name xtrack, ppafm or a held-out package if that is installed. With PROFILE, the packs are
made as that device.
"""

import json
import os
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from .applications import LATE_DEFINES, difference
from .jobs import Cost, command_for, cost_of, timed, work_of
from .support import (
    CLKERNELS,
    environment_with,
    folder_for,
    in_fresh_process,
    ms,
    print_table,
)

NAMES = os.environ.get("APPLICATIONS", "").split() or [*LATE_DEFINES, "reikna_fft"]
RUNS = int(os.environ.get("RUNS", "3"))


def prepare():
    return {name: make(name) for name in NAMES}


def make(name):
    """The pack, and what it cost to make with an empty build cache."""
    folder = folder_for(f"packs/{name}")
    cost_file = folder / "cost.json"
    if not cost_file.exists():
        command = [*CLKERNELS, "pack", "--name", f"{name}_pack", "--into", folder]
        command += ["--as", os.environ["PROFILE"]] if "PROFILE" in os.environ else []
        with tempfile.TemporaryDirectory() as cache:
            # Offline targets keep their tools in the usual cache, so they get no empty one.
            variables = {} if "PROFILE" in os.environ else {"CLKERNELS_CACHE_DIR": cache}
            cost = cost_of([*command, "--", *command_for(name)], **variables)
        cost_file.write_text(json.dumps(cost))
    return next(folder.glob("*.whl")), Cost(*json.loads(cost_file.read_text()))


def run(name, results_file):
    """Seconds of work, after the imports and the driver's start. It knows of no pack."""
    import numpy as np
    import pyopencl as cl

    driver = cl.create_some_context(interactive=False)
    work = work_of(name)
    start = perf_counter()
    results = work()
    seconds = perf_counter() - start
    if results:
        np.savez(results_file, *results)
    del driver
    return seconds


def measure_one(name, wheel, scratch):
    """Work and whole process: plain from cold, plain from warm, and with the pack from cold."""
    plain, packed = (
        environment_with(scratch / f"{name}-{len(wheels)}", wheels)
        for wheels in ([], [wheel])
    )

    def start(python, side, number):
        file = scratch / f"{name}-{side}.npz"
        caches = scratch / f"{name}-{side}-{number}"
        return timed(in_fresh_process, run, name, file, caches=caches, python=python)

    turns = [
        [start(plain, "plain", n), start(plain, "plain", n), start(packed, "ours", n)]
        for n in range(RUNS)
    ]
    times = []
    costs = []
    for runs in zip(*turns, strict=True):
        costs.append(Cost.median(cost for _, cost in runs))
        times += [median(work for work, _ in runs), costs[-1].wall]
    files = [scratch / f"{name}-{side}.npz" for side in ("plain", "ours")]
    largest = f"{difference(*files):.0e}" if files[0].exists() else "not compared"
    return times, costs[0], largest


def measure(packs):
    rows, totals, making = [], [0] * 6, []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (wheel, cost) in packs.items():
            times, cold_run, largest = measure_one(name, wheel, Path(scratch))
            totals = list(map(sum, zip(totals, times, strict=True)))
            size = f"{wheel.stat().st_size / 1e6:.1f} MB"
            rows.append([name, *_columns(times), size, largest])
            making.append([name, cold_run, cost, cost.against(cold_run)])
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
    print_table(
        ["package", "the job, cold (CPU)", "`pack` (CPU)", "cold runs (CPU)"], making
    )


def _columns(times):
    (cold, warm, ours), whole = times[::2], times[1::2]
    ratios = f"{cold / ours:.1f}x", f"{ours / warm:.2f}x"
    return [ms(cold), ms(warm), ms(ours), *ratios, ", ".join(f"{s:.2f} s" for s in whole)]
