"""Each command of `clkernels`, on a small job and on one ten times the usual size.

A usual application builds about 20 programs. COMMANDS names the commands to run, and
PROGRAMS the sizes. Every run starts with empty caches. `capture` needs NVIDIA's driver
and no compiler. Linux only.
"""

import base64
import compileall
import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from . import corpus
from .support import CLKERNELS, cache_variables, prebuilt, print_table

ALL = ("record", "coverage", "capture", "verify", "inspect", "doctor", "pack", "add")
COMMANDS = os.environ.get("COMMANDS", "").split() or ALL
SIZES = [int(size) for size in os.environ.get("PROGRAMS", "4 200").split()]
TARGETS = "spirv,nvidia:sm_90"
RUN_THE_JOB = {"record", "coverage", "pack", "add"}
READ_A_PACKAGE = {"coverage", "verify", "inspect", "doctor"}

HEADER = """\
#pragma once
// Keeps a value between zero and LIMIT.
inline float limited(float value) { return clamp(value, 0.0f, (float) LIMIT); }
"""
KERNEL = """\
#include "limits.h"

kernel void scale_{number}(global float *values) {{
    size_t i = get_global_id(0);
    values[i] = limited(values[i] * {number}.5f + 1.0f);
}}
"""
OPTIONS = ["-DLIMIT=100"]
JOB = f"""\
import pathlib, pyopencl as cl

folder = pathlib.Path(__file__).parent
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(1024))
for file in sorted(folder.glob("*.cl")):
    program = cl.Program(context, file.read_text()).build([*{OPTIONS}, "-I", str(folder)])
    cl.Kernel(program, file.stem)(queue, (256,), (64,), values).wait()
"""


class Times(NamedTuple):
    seconds: float
    cpu_seconds: float  # with all children

    def __str__(self):
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s)"


def prepare():
    """Return a built package for each size, if a chosen command reads one."""
    if not READ_A_PACKAGE.intersection(COMMANDS):
        return {}
    return {
        size: prebuilt(f"commands/{size}", lambda f, n=size: write_project(f, n), TARGETS)
        for size in SIZES
    }


def write_project(folder, size):
    """Write a project that declares `size` programs, and a job that builds and runs them."""
    programs = [
        corpus.Entry(f"scale_{number}", KERNEL.format(number=number), OPTIONS, [])
        for number in range(size)
    ]
    corpus.write_project(folder, programs)
    (folder / "limits.h").write_text(HEADER)
    (folder / "job.py").write_text(JOB)
    return folder


def write_wheel(folder):
    """Write the wheel of a package that has no prebuilt code."""
    files = {
        "job/__init__.py": "",
        "job-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: job\nVersion: 1\n",
        "job-1.dist-info/WHEEL": (
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        ),
    }
    wheel = folder / "job-1-py3-none-any.whl"
    record = "job-1.dist-info/RECORD"
    lines = []
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
            lines.append(f"{name},sha256={digest.decode().rstrip('=')},{len(text)}\n")
        archive.writestr(record, "".join([*lines, f"{record},,\n"]))
    return wheel


def timed(command):
    """Run a command in an empty folder, with empty caches."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        environment = {**os.environ, **cache_variables(Path(folder, "caches"))}
        start = perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()}")
    return Times(seconds, usage.ru_utime + usage.ru_stime)


def measure_size(size, package, names):
    """Return the times of the commands `names`, and of the plain job if they run it."""
    with tempfile.TemporaryDirectory() as scratch:
        project = write_project(Path(scratch), size)
        job = [sys.executable, project / "job.py"]
        wheel = write_wheel(project)
        arguments = {
            "record": ["--into", "out", "--", *job],
            "coverage": [package, "--", *job],
            "capture": [project, "--into", "out"],
            "verify": [package],
            "inspect": [package],
            "doctor": [package],
            "pack": ["--name", "job_pack", "--into", "out", "--", *job],
            "add": [wheel, "--into", "out", "--targets", TARGETS, "--", *job],
        }
        times = {name: timed([*CLKERNELS, name, *arguments[name]]) for name in names}
        if RUN_THE_JOB.intersection(names):
            times["job"] = timed(job)
    return times


def has_nvidia_driver():
    import pyopencl as cl

    device = cl.create_some_context(interactive=False).devices[0]
    return device.platform.name == "NVIDIA CUDA"


def measure(packages):
    if unknown := set(COMMANDS) - set(ALL):
        raise SystemExit(f"COMMANDS has {min(unknown)}; choose from {', '.join(ALL)}")
    names = list(COMMANDS)
    if "capture" in names and not has_nvidia_driver():
        print("`capture` was not run, since this device is not NVIDIA's.\n")
        names.remove("capture")
    compileall.compile_dir(corpus.ROOT / "setuptools_clkernels", quiet=1)  # as pip does
    header = ["command"]
    rows = {name: [f"`{name}`"] for name in names}
    for size in SIZES:
        times = measure_size(size, packages.get(size), names)
        header += [f"{size} programs (CPU time)", "the plain job"]
        for name, row in rows.items():
            row += [times[name], times["job"] if name in RUN_THE_JOB else ""]
    print_table(header, rows.values())
