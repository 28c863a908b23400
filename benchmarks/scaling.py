"""Build time, CPU time and peak memory from an empty cache. Needs no device. Linux only."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

from . import corpus
from .support import CLKERNELS, print_table

FIVE_PROGRAMS = (
    "sift_transform",
    "backproj",
    "convolve",
    "map_coordinates",
    "tv_chambolle",
)
AMD_PROCESSORS = (
    "gfx9-generic gfx906 gfx908 gfx90a gfx942 gfx950 gfx10-1-generic gfx10-3-generic "
    "gfx1030 gfx11-generic gfx1100 gfx12-generic"
)
INTEL_DEVICES = "tgllp rkl adl-s adl-p adl-n dg1 acm-g10 pvc mtl-u arl-h bmg-g21 ptl-h"
# The 36 targets of release 0.4.0, for comparing the CPU time of releases.
TARGETS_OF_0_4 = ",".join(
    (
        "spirv,nvidia",
        *(f"amd:{processor}" for processor in AMD_PROCESSORS.split()),
        *(f"intel:{device}" for device in INTEL_DEVICES.split()),
    )
)


def prepare():
    return None


def build(project, targets, cache):
    """Return a build's time, its CPU time with all children, and its largest process."""
    command = [*CLKERNELS, "build", project]
    command += ["--targets", targets, "--bundle", project / "out.zip"]
    start = perf_counter()
    process = subprocess.Popen(command, env={**os.environ, "CLKERNELS_CACHE_DIR": cache})
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return (
        f"{perf_counter() - start:.1f} s",
        f"{usage.ru_utime + usage.ru_stime:.1f} s",
        f"{usage.ru_maxrss / 1024:.0f} MB",
    )


def build_twice(entries, targets):
    """Return the figures for a build from an empty build cache, and for an unchanged one."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        # A first build fetches the tools that the targets need, which is not measured.
        nothing = corpus.Entry("nothing", "kernel void k() {}", [], [])
        build(corpus.write_project(Path(folder, "first"), [nothing]), targets, cache)
        shutil.rmtree(cache / "builds-1")
        project = corpus.write_project(Path(folder, "project"), entries)
        cold = build(project, targets, cache)
        warm = build(project, targets, cache)
        size = f"{(project / 'out.zip').stat().st_size / 1e6:.1f} MB"
    return [*cold, warm[0], size]


def measure(_prepared):
    folder = corpus.ROOT / "example_project" / "cl"
    header, kernel = ((folder / name).read_text() for name in ("network.h", "sort.cl"))
    sort = f"#define T float\n{header}{corpus.without_includes(kernel)}"
    copies = [corpus.Entry(f"k{n}", f"{sort}// {n}", [], []) for n in range(1000)]
    five = [entry for entry in corpus.entries() if entry.name in FIVE_PROGRAMS]
    rows = [
        ["the corpus", "nvidia", *build_twice(corpus.entries(), "nvidia")],
        ["five of the corpus", "the 36 of 0.4.0", *build_twice(five, TARGETS_OF_0_4)],
    ]
    targets = "spirv,nvidia:sm_90"
    for count in (100, 1000):
        rows.append([f"{count:,} programs", targets, *build_twice(copies[:count], targets)])
    figures = ["time", "CPU time", "largest process", "unchanged", "size"]
    print_table(["project", "targets", *figures], rows)
