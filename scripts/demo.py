"""Builds the example's wheel, installs it without the plugin, and times a first sort."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

FIRST_SORT = """
import importlib.util, json, time
import numpy as np, pyopencl as cl
from clsort import sort
from clsort._clkernels import load_kernel, origin

assert importlib.util.find_spec("setuptools_clkernels") is None
context = cl.create_some_context(interactive=False)
array = np.random.default_rng(0).random(10_000, np.float32)
start = time.perf_counter()
result = sort(array, context)
seconds = time.perf_counter() - start
assert np.array_equal(result, np.sort(array))
print(json.dumps([context.devices[0].name, origin(load_kernel("sort", context)).format, seconds]))
"""


def step(title, *command, **environment):
    print(f"==> {title}", flush=True)
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def main(scratch):
    project = shutil.copytree(ROOT / "example_project", scratch / "project")
    targets = os.environ.get("CLKERNELS_TARGETS", "spirv,nvidia,host")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", project]
    build.append("--skip-dependency-check")  # the plugin is this checkout, whatever its URL
    step(f"Building the wheel for {targets}", *build, CLKERNELS_TARGETS=targets)
    (wheel,) = (project / "dist").iterdir()
    print(step(wheel.name, sys.executable, "-m", "setuptools_clkernels", "inspect", wheel))

    python = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    step("Making a clean venv", sys.executable, "-m", "venv", scratch / "venv")
    step("Installing the wheel", python, "-m", "pip", "install", wheel)

    results = []
    for number, formats in enumerate(("source", "")):
        names = (
            "XDG_CACHE_HOME",
            "POCL_CACHE_DIR",
            "CUDA_CACHE_PATH",
            "CLKERNELS_CACHE_DIR",
        )
        caches = {name: str(scratch / f"{name}{number}") for name in names}
        title = f"Sorting with {formats or 'the best format'}, caches empty"
        output = step(
            title, python, "-I", "-c", FIRST_SORT, CLKERNELS_FORMATS=formats, **caches
        )
        results.append(json.loads(output))
    print(f"\nOn {results[0][0]}, both results equal NumPy's. Time to first result:")
    for _, used, seconds in results:
        print(f"  {used:7}{seconds * 1000:7.0f} ms")
    print(f"  {results[0][2] / results[1][2]:.1f}x sooner")


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
