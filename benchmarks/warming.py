"""What `warm` costs and what it saves, in a package with no native code.

APPLICATIONS names the jobs, as for `packs`. The default is `corpus`, which loads the corpus.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from . import corpus_load
from .jobs import Cost, command_for, cost_of, timed, work_of
from .support import (
    CLKERNELS,
    cache_variables,
    import_loader,
    in_fresh_process,
    ms,
    prebuilt,
    print_table,
)

NAMES = os.environ.get("APPLICATIONS", "corpus").split()
RUNS = int(os.environ.get("RUNS", "3"))
CORES = min(os.cpu_count(), 8)


def prepare():
    return {name: prepare_one(name) for name in NAMES}


def prepare_one(name):
    if name == "corpus":
        return corpus_load.prepare("spirv,nvidia:ptx", "warming")

    def record(project):
        cost_of(
            [*CLKERNELS, "record", "--into", project / "recorded", "--", *command_for(name)]
        )
        (project / "pyproject.toml").write_text(
            "[tool.clkernels]\nrecordings = ['recorded']"
        )
        return project

    return prebuilt(f"warming-{name}", record, "none")


def warm(folder, jobs, caches):
    """The cost of the whole command, from empty caches."""
    command = [sys.executable, "-m", "_clkernels", "warm", "--jobs", str(jobs)]
    return cost_of(command, folder, **cache_variables(caches))


def run(name, folder, plain, refused):
    if name == "corpus":
        corpus_load.load_all(folder, plain, refused)
        return
    if not plain:
        import_loader(folder).patch_pyopencl()
    work_of(name)()


def costs(name, folder, refused, caches):
    """The job's cold run, what `warm` saves of it, and `warm` with one job and with several."""
    serial = warm(folder, 1, caches / "serial")
    parallel = warm(folder, CORES, caches)
    _, cold = timed(in_fresh_process, run, name, folder, True, refused)
    _, warmed = timed(
        in_fresh_process, run, name, folder, False, refused, caches=caches / "serial"
    )
    return cold, cold.minus(warmed), serial, parallel


def measure(folders):
    rows = []
    for name, folder in folders.items():
        refused = []
        if name == "corpus":
            refused = in_fresh_process(corpus_load.refused_from_source, folder)
        with tempfile.TemporaryDirectory() as scratch:
            turns = [
                costs(name, folder, refused, Path(scratch, str(n))) for n in range(RUNS)
            ]
            if name == "corpus":
                measure_first_start(folder, refused, Path(scratch, "0"))
        cold, saved, serial, parallel = map(Cost.median, zip(*turns, strict=True))
        ratios = serial.against(saved), parallel.against(saved)
        rows.append([name, cold, saved, serial, ratios[0], parallel, ratios[1]])
    header = ["job", "cold (CPU)", "saved", "`warm`, 1 job", "of what it saves"]
    print_table([*header, f"{CORES} jobs", "of what it saves"], rows)


def first_start(folder, refused, warmed, kept):
    """Seconds and formats, with a copy of the caches `kept`. With none, of plain pyopencl."""
    with tempfile.TemporaryDirectory() as caches:
        for name in kept:
            if (warmed / name).exists():
                shutil.copytree(warmed / name, Path(caches, name))
        return corpus_load.timed_start(folder, caches, plain=not kept, left_out=refused)


def measure_first_start(folder, refused, warmed):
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
