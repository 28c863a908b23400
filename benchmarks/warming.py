"""`warm` on the corpus, in a package with no native code, and the start after it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from . import corpus_load
from .support import cache_variables, in_fresh_process, ms, print_table

RUNS = 3


def prepare():
    return corpus_load.prepare("spirv,nvidia:ptx", "warming")


def warm(folder, jobs, caches):
    """Seconds for the whole command, from empty caches."""
    command = [sys.executable, "-m", "_clkernels", "warm", "--jobs", str(jobs)]
    environment = {**os.environ, **cache_variables(caches)}
    start = perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return perf_counter() - start


def first_start(folder, refused, warmed, kept):
    """Seconds and formats, with a copy of the caches `kept`. With none, of plain pyopencl."""
    with tempfile.TemporaryDirectory() as caches:
        for name in kept:
            if (warmed / name).exists():
                shutil.copytree(warmed / name, Path(caches, name))
        return corpus_load.timed_start(folder, caches, plain=not kept, left_out=refused)


def measure(folder):
    refused = in_fresh_process(corpus_load.refused_from_source, folder)
    cores = min(os.cpu_count(), 8)
    with tempfile.TemporaryDirectory() as scratch:
        serial, parallel = (warm(folder, n, Path(scratch, str(n))) for n in (1, cores))
        times = f"{serial:.0f} s", f"{parallel:.0f} s", f"{parallel / serial:.2f}"
        print_table(["`warm`, 1 job", f"{cores} jobs", "share"], [times])
        warmed = Path(scratch, str(cores))
        sides = {
            "plain pyopencl": [],
            "warmed, with other caches emptied": ["CLKERNELS_CACHE_DIR"],
            "warmed": list(cache_variables(warmed)),
        }
        turns = [
            [first_start(folder, refused, warmed, kept) for kept in sides.values()]
            for _ in range(RUNS)
        ]
    seconds = [median(turn[side][0] for turn in turns) for side in range(len(sides))]
    rows = [
        [name, ms(taken), f"{seconds[0] / taken:.1f}x", formats]
        for name, taken, (_, formats) in zip(sides, seconds, turns[-1], strict=True)
    ]
    print_table(["first start", "takes", "sooner", "formats"], rows)
