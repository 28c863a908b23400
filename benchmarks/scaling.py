"""Build time and peak memory from an empty cache. Needs no device. Linux only."""

import os
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

from . import corpus
from .support import CLKERNELS, print_table


def prepare():
    return None


def build(project, targets):
    command = [*CLKERNELS, "build", project]
    command += ["--targets", targets, "--bundle", project / "out.zip"]
    start = perf_counter()
    process = subprocess.Popen(
        command, env={**os.environ, "CLKERNELS_CACHE_DIR": project / "c"}
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return f"{perf_counter() - start:.1f} s", f"{usage.ru_maxrss / 1024:.0f} MB"


def measure(_prepared):
    folder = corpus.ROOT / "example_project" / "cl"
    header, kernel = ((folder / name).read_text() for name in ("network.h", "sort.cl"))
    sort = f"#define T float\n{header}{corpus.without_includes(kernel)}"
    copies = [corpus.Entry(f"k{n}", f"{sort}// {n}", [], []) for n in range(1000)]
    projects = [(f"{n:,} programs", "spirv,nvidia:sm_90", copies[:n]) for n in (100, 1000)]
    rows = []
    for name, targets, entries in [
        ("the corpus", "nvidia", corpus.entries()),
        *projects,
    ]:
        with tempfile.TemporaryDirectory() as folder:
            project = corpus.write_project(Path(folder), entries)
            cold, warm = build(project, targets), build(project, targets)
            size = f"{(project / 'out.zip').stat().st_size / 1e6:.1f} MB"
        rows.append([name, targets, *cold, warm[0], size])
    print_table(
        ["project", "targets", "time", "largest process", "unchanged", "size"], rows
    )
