"""Four wheels from PyPI, before and after `clkernels add`, at a size that was not recorded.

They need the dependency group `applications`.
"""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from . import applications, corpus
from .support import CLKERNELS, folder_for, in_fresh_process, ms, print_table

PACKAGES = "pyfai", "silx", "sasmodels", "gputools"
RUNS = 5


def prepare():
    folder = folder_for("added")
    for name in PACKAGES:
        if any(folder.glob(f"wheelhouse/{name}-*.whl")):
            continue
        wanted = f"{name}=={importlib.metadata.version(name)}"
        download = "pip", "download", "-qq", "--no-deps", "--dest", folder / "dist", wanted
        subprocess.run([sys.executable, "-m", *download], check=True)
        add = [*CLKERNELS, "add", *folder.glob(f"dist/{name}-*.whl")]
        add += ["--into", folder / "wheelhouse"]
        add += ["--late-defines", ",".join(applications.LATE_DEFINES[name])]
        add += applications.command(name, applications.RECORDED, "all")
        start = perf_counter()
        subprocess.run(add, cwd=corpus.ROOT, check=True)
        print(f"`add` took {perf_counter() - start:.0f} s for {name}")
    return folder


def timed_start(name, site, results_file):
    """Return the seconds of the workflow, and those of its whole process."""
    start = perf_counter()
    arguments = name, None, results_file
    search_path = os.pathsep.join([str(site), *sys.path])
    seconds, _, _ = in_fresh_process(applications.run, *arguments, PYTHONPATH=search_path)
    return seconds, perf_counter() - start


def measure_one(name, folder, scratch):
    sizes = []
    for side in ("dist", "wheelhouse"):
        (wheel,) = folder.glob(f"{side}/{name}-*.whl")
        sizes.append(wheel.stat().st_size)
        shutil.unpack_archive(wheel, scratch / side, "zip")
    subprocess.run([sys.executable, "-m", "compileall", "-qq", scratch], check=False)

    before = []
    after = []
    for _ in range(RUNS):
        before.append(timed_start(name, scratch / "dist", scratch / "before.npz"))
        after.append(timed_start(name, scratch / "wheelhouse", scratch / "after.npz"))
    work = [median(run[0] for run in runs) for runs in (before, after)]
    whole = [median(run[1] for run in runs) for runs in (before, after)]
    difference = applications.difference(scratch / "before.npz", scratch / "after.npz")
    return [
        name,
        f"{sizes[0] / 1e6:.2f} to {sizes[1] / 1e6:.2f} MB",
        *map(ms, work),
        f"{work[0] / work[1]:.1f}x",
        f"{whole[0]:.1f} s to {whole[1]:.1f} s",
        f"{difference:.0e}",
    ]


def measure(folder):
    rows = []
    for name in PACKAGES:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure_one(name, folder, Path(scratch)))
    header = ["package", "wheel", "original", "with code", "sooner", "whole process"]
    print_table([*header, "difference"], rows)
