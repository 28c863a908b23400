"""Runs a suite of programs from prebuilt code, on the device that pyopencl picks.

It fails where only a source build is right, on a crash or a hang, and if no case ran.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks import corpus_load, support
from tests.conformance import runner

PROGRAMS_IN_A_PROCESS = 32


def run_apart(suite, folder, names):
    try:
        return support.in_fresh_process(runner.verdicts, suite, folder, names)
    except subprocess.SubprocessError:
        if len(names) == 1:
            return [[f"{names[0]}: crashed or hung", "wrong"]]
    return [verdict for name in names for verdict in run_apart(suite, folder, [name])]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.conformance", description=__doc__
    )
    parser.add_argument("suite", choices=runner.SUITES)
    parser.add_argument("--prepare", action="store_true", help="only compile")
    arguments = parser.parse_args()
    folder = runner.prepare(arguments.suite)
    names = [entry.name for entry in corpus_load.entries(folder)]
    if not names:
        parser.error(f"{arguments.suite} is not installed")
    if arguments.prepare:
        return 0
    os.environ.setdefault("CLKERNELS_FORMATS", "native,ptx,spirv")
    if "source" in os.environ["CLKERNELS_FORMATS"]:
        parser.error("with source in CLKERNELS_FORMATS, it would be held against itself")
    count = -(-len(names) // PROGRAMS_IN_A_PROCESS)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        shares = pool.map(
            lambda n: run_apart(arguments.suite, folder, names[n::count]), range(count)
        )
        verdicts = [verdict for share in shares for verdict in share]
    for verdict, number in sorted(Counter(verdict for _, verdict in verdicts).items()):
        print(f"{number:5} {verdict}")
    return failure(verdicts)


def failure(verdicts):
    """What to exit with."""
    wrong = [what for what, verdict in verdicts if verdict == "wrong"]
    if not wrong and all(verdict != "cases passed" for _, verdict in verdicts):
        return "no case ran from prebuilt code; set CLKERNELS_TARGETS for this device"
    return "\n".join(wrong) or 0


if __name__ == "__main__":
    sys.exit(main())
