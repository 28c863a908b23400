"""Six whole applications: recorded with no GPU at one size, and run at another.

They need the dependency group `applications`. PROFILE names the device to record as.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from . import chart, corpus
from .support import CLKERNELS, import_loader, in_fresh_process, ms, prebuilt, print_table

RECORDED, OTHER, RUNS = 256, 600, 3
PROFILE = os.environ.get("PROFILE", "nvidia")
# What `clkernels coverage` advises for each, when it is given a third size.
LATE_DEFINES = {
    "pyopencl": [],
    "silx": ["NIMAGE", "IMAGE_WIDTH"],
    "pyfai": ["NIMAGE", "NBINS", "NLUT"],
    "gputools": [],
    "pyclesperanto": [],
    "sasmodels": [],
}


def command(name, size, profile=PROFILE):
    code = f"from benchmarks import workflows; workflows.{name}({size})()"
    return as_profile(code, profile)


def as_profile(code, profile=PROFILE):
    return ["--as", profile, "--", sys.executable, "-Wignore", "-c", code]


def clkernels(*arguments):
    """Its status is the workflow's, which may fail on results that mean nothing."""
    command = [*CLKERNELS, *map(str, arguments)]
    return subprocess.run(
        command, cwd=corpus.ROOT, stdout=subprocess.PIPE, check=False
    ).stdout


def prebuilt_recording(name, arguments, late_defines=()):
    """`arguments`: those of `clkernels record`, after its folder."""

    def record(project):
        clkernels("record", "--into", project / "recorded", *arguments)
        settings = f"recordings = ['recorded']\nlate-defines = {list(late_defines)}"
        (project / "pyproject.toml").write_text(f"[tool.clkernels]\n{settings}")
        return project

    return prebuilt(name, record)


def prepare():
    folders = {}
    for name, late_defines in LATE_DEFINES.items():
        folder = folders[name] = prebuilt_recording(
            f"applications/{name}", command(name, RECORDED), late_defines
        )
        if not (folder / "coverage.json").exists():
            report = clkernels("coverage", folder, "--json", *command(name, OTHER))
            (folder / "coverage.json").write_bytes(report)
    return folders


def run(name, folder, results_file):
    """Seconds of work and of builds, and each program's format. No `folder`: plain."""
    import numpy as np
    import pyopencl as cl

    from . import workflows

    driver = cl.create_some_context(interactive=False)  # its start is the same for both
    start = perf_counter()
    if folder:
        import_loader(folder).patch_pyopencl()
    loading = perf_counter() - start
    builds, formats, build = [loading], {}, cl.Program.build

    def timed_build(program, options=None, *arguments, **named):
        start, key = perf_counter(), f"{options}{vars(program).get('_source')}"
        formats[key] = "source"
        try:
            return build(program, options, *arguments, **named)
        finally:
            builds.append(perf_counter() - start)
            formats[key] = getattr(
                vars(program).get("_clkernels_origin"), "format", "source"
            )

    cl.Program.build = timed_build
    work = getattr(workflows, name)(OTHER)
    before_work, start = sum(builds), perf_counter()
    results = work()
    seconds = before_work + perf_counter() - start
    np.savez(results_file, *results)
    del driver
    return seconds, sum(builds), list(formats.values())


def timed_process(*arguments, caches):
    start = perf_counter()
    return *in_fresh_process(run, *arguments, caches=caches), perf_counter() - start


def difference(one, other):
    import numpy as np

    with np.load(one) as theirs, np.load(other) as ours:
        pairs = [
            (np.nan_to_num(theirs[k]) * 1.0, np.nan_to_num(ours[k]) * 1.0) for k in theirs
        ]
    return max(abs(a - b).max() / abs(a).max() for a, b in pairs)


def measure_one(name, folder, scratch):
    """For each side and state of the caches: work, builds, formats and the whole process."""
    runs = {}
    for number in range(RUNS):
        for side in ("plain", "ours"):
            arguments = name, folder if side == "ours" else None, scratch / f"{side}.npz"
            for state in ("cold", "warm"):
                measured = timed_process(
                    *arguments, caches=scratch / f"{name}-{side}-{number}"
                )
                runs.setdefault((side, state), []).append(measured)
    times = {
        key: [median(run[n] for run in repeats) for n in (0, 1, 3)]
        for key, repeats in runs.items()
    }
    formats = runs["ours", "cold"][0][2]
    counts = len(formats) - formats.count("source"), len(formats)
    return times, counts, difference(scratch / "plain.npz", scratch / "ours.npz")


def measure(folders):
    rows, totals, bars = [], {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder in folders.items():
            times, counts, largest = measure_one(name, folder, Path(scratch))
            reports = json.loads((folder / "coverage.json").read_bytes())["profiles"]
            report = reports.get("nvidia") or next(iter(reports.values()))
            for key, seconds in times.items():
                totals[key] = list(
                    map(sum, zip(seconds, totals.get(key, [0, 0, 0]), strict=True))
                )
            hits = "{} of {}".format(*counts), "{prebuilt} of {programs}".format(**report)
            rows.append([name, *_columns(times), *hits, f"{largest:.0e}"])
            bars.append((name, times["plain", "cold"][0], times["ours", "cold"][0]))
    rows.append(["all", *_columns(totals), "", "", ""])
    header = ["package", "plain", "prebuilt", "sooner", "build time gone", "whole process"]
    header += ["second start", "found", "predicted", "difference"]
    print_table(header, rows)
    picture = corpus.ROOT / "build" / chart.PICTURE.name
    picture.parent.mkdir(exist_ok=True)
    picture.write_text(chart.draw(bars, "this machine"), "utf-8")
    print(f"Drew {picture}\n")


def _columns(times):
    plain, ours = times["plain", "cold"], times["ours", "cold"]
    return [
        *(ms(plain[0]), ms(ours[0]), f"{plain[0] / ours[0]:.1f}x"),
        f"{100 * (1 - ours[1] / plain[1]):.1f}%",
        f"{plain[2]:.1f} s to {ours[2]:.1f} s",
        f"{ms(times['plain', 'warm'][0])} to {ms(times['ours', 'warm'][0])}",
    ]
