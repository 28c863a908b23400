"""Executes AMD code in tinygrad's emulator, prebuilt against the runtime's source build.

    python -m tests.runtimes.emulated TINYGRAD_CHECKOUT [--every N] [--gpu gfx1100]

It runs the example, the built-in overloads and piglit. The emulator takes long over
each new instruction, so `--every` samples the programs of the last two.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyopencl as cl

from benchmarks import corpus, corpus_load, support
from tests.conformance import piglit, piglit_files
from tests.conformance.__main__ import failure
from tests.gpu.programs import example
from tests.overloads import catalogue, harness
from tests.overloads.specification import follows_the_specification

from . import launch

CANNOT = "cases that the emulator cannot run"
PROGRAMS_IN_A_PROCESS = 8


def sort_example(folder, _names):
    sys.path.insert(0, str(Path(folder).parent))
    import clsort

    random = np.random.default_rng(0)
    for dtype, size in (("float32", 1000), ("int32", 3001), ("uint32", 2049)):
        data = random.integers(0, 10**6, size).astype(dtype)
        is_right = np.array_equal(clsort.sort(data), np.sort(data))
        yield f"{size} of {dtype}", "cases passed" if is_right else "wrong"


def overload_batches(every):
    """A program for each few cases, so that one unknown instruction spoils few."""
    cases = [
        case for family in catalogue.FAMILIES for case in family() if not case.only_nvidia
    ]
    return [harness.Batch(f"case{n}", (cases[n],)) for n in range(0, len(cases), every)]


def run_overloads(folder, names):
    harness.ELEMENTS = 512  # the same in the programs' texts
    loader = support.import_loader(folder)
    queue = cl.CommandQueue(loader.default_context())
    for batch in (batch for batch in overload_batches(1) if batch.name in names):
        builds = (
            loader.load_program(batch.name),
            cl.Program(queue.context, batch.text).build(),
        )
        results = [harness.run(program, batch, queue) for program in builds]
        differs = harness.mismatches(batch, *results, excuse=follows_the_specification)
        yield f"{batch.cases[0].function} {differs}", "wrong" if differs else "cases passed"


def run_piglit(folder, names):
    loader = support.import_loader(folder)
    queue = cl.CommandQueue(loader.default_context())
    for entry in (entry for entry in corpus_load.entries(folder) if entry.name in names):
        try:
            program = loader.load_program(entry.name)
        except loader.NoArtifactError:
            yield entry.name, "programs with no artifact"
            continue
        for case, verdict in piglit.check(entry, program, queue):
            yield f"{entry.name}: {case}", verdict


def verdicts(function, folder, names):
    """In a process under the runtime."""
    from . import emulator

    found = []
    for what, verdict in globals()[function](folder, names):
        found.append((what, CANNOT if emulator.failures else verdict))
        emulator.failures.clear()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N")
    parser.add_argument(
        "--gpu", default="gfx1100", choices=["gfx1100", "gfx1200", "gfx942"]
    )
    arguments = parser.parse_args()
    if not (arguments.checkout / "test/mockgpu/amd/emu.py").exists():
        parser.error(f"{arguments.checkout} is no checkout of tinygrad")
    if not shutil.which("clang"):
        parser.error("the emulator compiles with clang, which is not on PATH")
    subprocess.run([sys.executable, "-m", "tests.runtimes"], check=True)
    os.environ["CLKERNELS_ROCM_DEVICE_LIBS"] = str(launch.DEVICE_LIBRARIES)
    target, harness.ELEMENTS = f"amd:{arguments.gpu}", 512
    cases = [
        corpus.Entry(b.name, b.text, [], []) for b in overload_batches(arguments.every * 10)
    ]
    programs = piglit_files.entries()[:: arguments.every]
    suites = {
        "sort_example": (example(target), ["sort"]),
        "run_overloads": (
            corpus_load.prepare(target, "amd-overloads", lambda: cases),
            [e.name for e in cases],
        ),
        "run_piglit": (
            corpus_load.prepare(target, "amd-piglit", lambda: programs),
            [e.name for e in programs],
        ),
    }
    settings = {
        "prefix": launch.prefix("amd", arguments.gpu),
        "PYTHONPATH": str(arguments.checkout.resolve()),
        "CLKERNELS_FORMATS": "native",
        "CACHEDB": str(launch.FOLDER / "emulator-cache.db"),  # tinygrad's, of instructions
    }

    def run_apart(function, folder, names):
        from tests.runtimes.emulated import verdicts  # by a name that a child can import

        try:
            return support.in_fresh_process(verdicts, function, folder, names, **settings)
        except subprocess.SubprocessError as error:
            if (
                getattr(error, "returncode", 0) > 0
            ):  # no signal, so no fault of the emulator
                return [(f"{names}: raised an exception", "wrong")]
            if len(names) == 1:
                return [(names[0], "programs that crash or stall the emulator")]
        return [
            verdict for name in names for verdict in run_apart(function, folder, [name])
        ]

    failures = []
    for function, (folder, names) in suites.items():
        starts = range(0, len(names), PROGRAMS_IN_A_PROCESS)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            shares = [names[start : start + PROGRAMS_IN_A_PROCESS] for start in starts]
            runs = [pool.submit(run_apart, function, folder, share) for share in shares]
        found = [verdict for run in runs for verdict in run.result()]
        print(function.partition("_")[2], dict(Counter(v for _, v in found)), flush=True)
        failures.append(failure(found))
    return "\n".join(filter(None, failures)) or 0


if __name__ == "__main__":
    sys.exit(main())
