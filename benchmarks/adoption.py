"""gputools 0.3.1 converted to the drop-in Program: a workflow's cold time after imports.

Needs scipy and reikna, which gputools imports.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from statistics import median
from time import perf_counter

from . import corpus
from .support import in_fresh_process, ms, prebuilt, print_table

RECORDED, OTHER = (256, 48), (300, 40)  # the edges of an image and of a volume
RUNS = 3


def convert(package):
    """All that changes in gputools' Python: two lines."""
    file = package / "core" / "oclprogram.py"
    text = file.read_text().replace("OCLProgram(pyopencl.Program)", "OCLProgram(Program)")
    text = text.replace("import pyopencl\n", "from gputools._clkernels import Program\n", 1)
    file.write_text(text)


def prepare():
    def record(project):
        with zipfile.ZipFile(corpus.fetch("gputools", "0.3.1")) as wheel:
            wheel.extractall(project)
        (project / "pyproject.toml").write_text(
            "[tool.clkernels]\nrecordings = ['recorded']"
        )
        code = f"from benchmarks.adoption import *; workflow({str(project)!r}, *RECORDED)"
        command = [sys.executable, "-m", "setuptools_clkernels", "record"]
        command += [
            "--into",
            project / "recorded",
            "--",
            sys.executable,
            "-Wignore",
            "-c",
            code,
        ]
        subprocess.run(command, cwd=corpus.ROOT, check=True)
        return project

    package = prebuilt("adoption/converted/gputools", record)
    root = package.parents[1]
    if not (root / "plain").exists():
        with zipfile.ZipFile(corpus.fetch("gputools", "0.3.1")) as wheel:
            wheel.extractall(root / "plain")
            wheel.extractall(root / "converted")
        convert(package)
    return root


def operations(gputools, image, volume):
    import numpy as np
    from gputools.convolve.median_filter import median_filter

    box = np.ones((5, 5), np.float32) / 25
    return {
        "convolve": lambda: gputools.convolve(image, box),
        "gaussian": lambda: gputools.gaussian_filter(volume, 2),
        "maximum": lambda: gputools.max_filter(image, 5),
        "uniform": lambda: gputools.uniform_filter(volume, 3),
        "median": lambda: median_filter(image, 3),
        "bilateral": lambda: gputools.denoise.bilateral2(image, 3, 0.2),
        "scale": lambda: gputools.scale(volume, 0.5),
        "rotate": lambda: gputools.rotate(volume, (1, 0, 0), 0.3),
        "perlin": lambda: gputools.perlin2(image.shape, (1, 1)),
        "shift": lambda: gputools.fftshift(image),
    }


def workflow(folder, image_edge, volume_edge, results_file=None):
    """Seconds for the first pass and for a later one, and each build's format."""
    import numpy as np
    import pyopencl as cl

    sys.path.insert(0, folder)
    import gputools

    random = np.random.default_rng(0)
    image = random.random((image_edge,) * 2, np.float32)
    steps = operations(gputools, image, random.random((volume_edge,) * 3, np.float32))
    gputools.get_device()
    programs, create = [], cl.Program.__init__

    def count(self, *arguments):
        create(self, *arguments)
        if len(arguments) == 2 and isinstance(arguments[1], str):
            programs.append(self)

    cl.Program.__init__ = count
    start = perf_counter()
    results = {name: step() for name, step in steps.items()}
    cold = perf_counter() - start
    formats = [
        getattr(vars(p).get("_clkernels_origin"), "format", "source") for p in programs
    ]
    later = []
    for _ in range(3):
        start = perf_counter()
        for step in steps.values():
            step()
        later.append(perf_counter() - start)
    if results_file:
        np.savez(results_file, **results)
    return cold, median(later), formats


def measure(root):
    import numpy as np

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for sizes, edges in (("recorded", RECORDED), ("other", OTHER)):
            runs, files = {}, {}
            for side in ("plain", "converted"):
                files[side] = Path(scratch, f"{side}.npz")
                arguments = root / side, *edges, files[side]
                runs[side] = [in_fresh_process(workflow, *arguments) for _ in range(RUNS)]
            with np.load(files["plain"]) as theirs, np.load(files["converted"]) as ours:
                difference = max(
                    abs(ours[k] - theirs[k]).max() / abs(theirs[k]).max() for k in ours
                )
            formats = runs["converted"][0][2]
            found = f"{len(formats) - formats.count('source')} of {len(formats)}"
            for column, what in enumerate(("first", "later")):
                plain, ours = (median(run[column] for run in runs[side]) for side in runs)
                row = [sizes, what, ms(plain), ms(ours), f"{plain / ours:.1f}x"]
                rows.append([*row, found, f"{difference:.0e}"])
    header = [
        "sizes",
        "pass",
        "gputools",
        "converted",
        "sooner",
        "prebuilt",
        "difference",
    ]
    print_table(header, rows)
