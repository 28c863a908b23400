"""What the loader adds to a process and to a program, for hits and misses.

Each fresh process imports pyopencl and makes a context, and then loads a sample of the
corpus. The dearest miss is of a program that the package has, with code for other GPUs.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from . import corpus, corpus_load
from .support import cache_variables, ms, print_table

FIRST_STARTS, SECOND_STARTS = 3, 9
EVERY = 9  # of the corpus's programs
FOR_OTHER_GPUS = "nvidia:sm_100,nvidia:sm_120"
# Not through `in_fresh_process`, whose own imports would be the loader's too.
MEASURE = """
import json, sys
from time import perf_counter
import pyopencl as cl
import pyopencl.invoker  # the first Kernel imports this, and with it much that we need
context = cl.create_some_context(interactive=False)
way, entries = sys.argv[1], json.load(open("entries.json"))

plain_build, building = cl.Program.build, [0.0]
def timed_build(*given, **named):
    start = perf_counter()
    program = plain_build(*given, **named)
    building[0] += perf_counter() - start
    return program
cl.Program.build = timed_build

start = perf_counter()
if way != "plain":
    import _clkernels as loader
imported, times, programs = perf_counter() - start, [], []
for name, text, options, _ in entries:
    building[0], start = 0.0, perf_counter()
    if way == "by name":
        programs.append(loader.load_program(name, context))
    else:
        text += "// another" * (way == "by another text")
        kind = cl.Program if way == "plain" else loader.Program
        programs.append(kind(context, text).build(options))
    seconds = perf_counter() - start
    times.append([seconds, seconds - building[0]])
formats = {loader.origin(p).format for p in programs} if way != "plain" else []
print(json.dumps([imported, times, sorted(formats)]))
"""


def prepare():
    def sample():
        return corpus.entries()[::EVERY]

    return {
        "hit": corpus_load.prepare(None, "loader/hits", sample),
        "miss": corpus_load.prepare(FOR_OTHER_GPUS, "loader/misses", sample),
    }


def start(folder, way, caches):
    """The import's seconds; each program's in all, and outside source builds; the formats."""
    environment = {**os.environ, **cache_variables(caches)}
    command = [sys.executable, "-Wignore", "-c", MEASURE, way]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def starts(folder, way):
    with tempfile.TemporaryDirectory() as scratch:
        first = [start(folder, way, Path(scratch, str(n))) for n in range(FIRST_STARTS)]
        second = [start(folder, way, Path(scratch, "0")) for _ in range(SECOND_STARTS)]
    return {"first": first, "second": second}


def whole(runs):
    return median(imported + sum(t for t, _ in times) for imported, times, _ in runs)


def measure(folders):
    plain, rows = starts(folders["hit"], "plain"), []
    for case, folder in folders.items():
        for way in ("by name", "by text", "by another text")[: 2 if case == "hit" else 3]:
            for which, runs in starts(folder, way).items():
                row = [f"{case}, {way}", which, ", ".join(runs[0][2])]
                row += [ms(whole(plain[which])), ms(whole(runs))]
                row.append(ms(median(imported for imported, _, _ in runs)))
                row.append(ms(median(times[0][1] for _, times, _ in runs)))
                row.append(ms(median(t for _, times, _ in runs for _, t in times[1:])))
                rows.append(row)
    header = ["request", "start", "format", "pyopencl, all", "loader, all"]
    print_table([*header, "import", "first program", "a later one"], rows)
