"""The six applications, prebuilt for all vendors: their size, their misses, and their loading.

Prepare it with PROFILE=all and CLKERNELS_TARGETS=all. To load in a runtime that has no GPU,
and so cannot run the workflows, name the runtime's profile in LOAD_AS: `amd` or `intel`.
"""

import json
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter

from setuptools_clkernels.project.recording_files import load_all
from setuptools_clkernels.project.recordings import MAIN

from . import applications
from .support import import_loader, in_fresh_process, ms, print_table

RUNS = 3
# The profiles of the GPUs that the runtimes pose as: a gfx1100 and a bmg-g21.
PROFILES = ("amd", "intel")


def prepare():
    folders = applications.prepare()
    for name, folder in folders.items():
        if not (folder / "builds.json").exists():
            builds = {profile: builds_of(name, profile) for profile in PROFILES}
            (folder / "builds.json").write_text(json.dumps(builds))
    return folders


def builds_of(name, profile):
    """The text and options of each program that a workflow builds at the other size."""
    file = Path(applications.corpus.ROOT, "setuptools_clkernels/recorder/devices", profile)
    with tempfile.TemporaryDirectory() as scratch:
        command = applications.command(name, applications.OTHER, f"{file}.json")
        applications.clkernels("record", "--into", scratch, *command)
        recordings = [stored.recording for stored in load_all(Path(scratch))]
    # Only pyopencl's own headers are included, and it finds those by itself.
    return [(each.files[MAIN], list(each.options.arguments())) for each in recordings]


def load(folder, is_plain):
    """For each build: its seconds until the kernels are created, and its format or None."""
    import pyopencl as cl

    builds = json.loads(Path(folder, "builds.json").read_bytes())[os.environ["LOAD_AS"]]
    context = cl.create_some_context(interactive=False)
    start = perf_counter()
    loader = None if is_plain else import_loader(folder)
    results = []
    for text, options in builds:
        try:
            program = (loader or cl).Program(context, text).build(options)
            program.all_kernels()
            kind = loader.origin(program).format if loader else "source"
        except cl.Error:
            kind = None
        results.append((perf_counter() - start, kind))
        start = perf_counter()
    return results


def loading_row(name, folder):
    plain = [in_fresh_process(load, folder, True) for _ in range(RUNS)]
    ours = [in_fresh_process(load, folder, False) for _ in range(RUNS)]
    # Debian's build of AMD's runtime cannot compile image functions, for one.
    timed = [number for number, (_, kind) in enumerate(plain[0]) if kind]

    def seconds(runs):
        return median(sum(run[number][0] for number in timed) for run in runs)

    native = [kind for _, kind in ours[0]].count("native")
    gain = f"{seconds(plain) / seconds(ours):.0f}x" if timed else ""
    counts = f"{native} of {len(ours[0])}", len(timed)
    return [name, *counts, ms(seconds(plain)), ms(seconds(ours)), gain]


def print_sizes_and_misses(folders):
    rows = []
    for name, folder in folders.items():
        stored = sum(file.stat().st_size for file in folder.glob("_clkernels/objects/*"))
        profiles = json.loads((folder / "coverage.json").read_bytes())["profiles"]
        counts = defaultdict(lambda: [0, 0])
        for profile, report in profiles.items():
            vendor = profile.partition("-")[0].partition(" ")[0]
            counts[vendor][0] += report["prebuilt"]
            counts[vendor][1] += report["programs"]
        found = ["{} of {}".format(*counts[vendor]) for vendor in ("nvidia", *PROFILES)]
        rows.append([name, f"{stored / 1e6:.2f} MB", *found])
    print_table(["package", "stored", "NVIDIA", "AMD", "Intel"], rows)


def measure(folders):
    print_sizes_and_misses(folders)
    if "LOAD_AS" in os.environ:
        rows = [loading_row(name, folder) for name, folder in folders.items()]
        print_table(["package", "native", "timed", "pyopencl", "prebuilt", "sooner"], rows)
