"""What the loader adds to a start, in fresh processes that have imported pyopencl.

The baseline is release 0.1.0, which is taken from this repository's history.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from . import corpus
from .support import cache_variables, ms, prebuilt, print_table

BASELINE, RUNS = "b687032", 31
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
    now = prebuilt("loader/now/pkg", lambda _: EXAMPLE).parent
    before = now.with_name("before")
    if not before.exists():
        with tempfile.TemporaryDirectory() as old:
            archive = Path(old, "old.tar")
            subprocess.run(
                ["git", "archive", "-o", archive, BASELINE], cwd=corpus.ROOT, check=True
            )
            shutil.unpack_archive(archive, old)
            command = [sys.executable, "-m", "setuptools_clkernels", "build", EXAMPLE]
            subprocess.run([*command, "--into", before / "pkg"], cwd=old, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", before], check=True)
    return before, now


def measure(folders):
    def run(folder, caches):
        environment = {**os.environ, **cache_variables(caches)}
        command = [sys.executable, "-c", MEASURE]
        return json.loads(subprocess.check_output(command, cwd=folder, env=environment))

    with tempfile.TemporaryDirectory() as caches:
        turns = [[run(folder, caches) for folder in folders] for _ in range(RUNS)]
    rows, sums = [], []
    for release, runs in zip(("0.1.0", "now"), zip(*turns, strict=True), strict=True):
        pyopencl, _, imported, first, later = map(median, zip(*runs, strict=True))
        sums.append(median(run[2] + run[3] for run in runs))
        row = [release, ms(imported), f"{imported / pyopencl:.3f}", ms(first), ms(sums[-1])]
        rows.append([*row, f"{sums[-1] / sums[0]:.2f}", ms(later)])
    header = ["release", "import", "of pyopencl's", "first load", "both", "of 0.1.0's"]
    print_table([*header, "a later load"], rows)
