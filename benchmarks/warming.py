"""`warm` on the corpus, and the start after it, with the driver's own caches empty.

The package has no code for the device, unless CLKERNELS_PREBUILT holds one that has.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from time import perf_counter

from . import corpus_load
from .support import cache_variables, in_fresh_process, ms, print_table

RUNS = 3


def prepare():
    return corpus_load.prepare("spirv", "warming")


def warm(folder, jobs, cache):
    """Seconds for the whole command, from empty caches."""
    command = [sys.executable, "-m", "_clkernels", "warm", "--jobs", str(jobs)]
    with tempfile.TemporaryDirectory() as others:
        environment = {
            **os.environ,
            **cache_variables(others),
            "CLKERNELS_CACHE_DIR": cache,
        }
        start = perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True)
        return perf_counter() - start


def measure(folder):
    refused = in_fresh_process(corpus_load.refused_from_source, folder)
    with tempfile.TemporaryDirectory() as scratch:
        cores = min(os.cpu_count(), 8)
        serial, parallel = (warm(folder, n, Path(scratch, str(n))) for n in (1, cores))

        def start(plain):
            results = in_fresh_process(
                corpus_load.load_all,
                *(folder, plain, refused),
                CLKERNELS_CACHE_DIR=str(Path(scratch, str(cores))),
            )
            _, seconds, formats = zip(*results.values(), strict=True)
            return sum(seconds), Counter(formats)

        turns = [(start(True)[0], *start(False)) for _ in range(RUNS)]
    plain, ours, formats = zip(*turns, strict=True)
    plain, ours = median(plain), median(ours)
    header = [
        "`warm`, 1 job",
        f"{cores} jobs",
        "from source",
        "warmed",
        "sooner",
        "formats",
    ]
    row = [f"{serial:.0f} s", f"{parallel:.0f} s", ms(plain), ms(ours)]
    print_table(header, [[*row, f"{plain / ours:.1f}x", dict(formats[-1])]])
