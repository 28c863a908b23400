"""Compares prebuilt code with source builds on this machine's GPU, and writes a report.

PYOPENCL_CTX chooses among several GPUs. The exit status is 0 if all agrees, 1 if something
does not or nothing was compared, and 2 if there is no GPU.
"""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import corpus, support

from . import report
from .comparison import Comparison, NoGpuError, choose_device, named_targets, parts_of
from .parts import PARTS, Probe


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.any_gpu", description=__doc__)
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=list(PARTS),
        metavar="PART",
        help=f"compare only these, of {', '.join(PARTS)}",
    )
    parser.add_argument(
        "--prepare",
        action="store_true",
        help="only compile, for CLKERNELS_TARGETS and into the folder CLKERNELS_PREBUILT",
    )
    parser.add_argument(
        "--report",
        type=Path,
        default=corpus.ROOT / "build" / "gpu-report.txt",
        help="the file to write (default: build/gpu-report.txt)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="a program that takes less is never taken for hung (default: 120)",
    )
    parser.add_argument(
        "--allow-cpu", action="store_true", help="accept a CPU whose driver takes SPIR-V"
    )
    arguments = parser.parse_args()
    has_folder = os.environ.get(support.PREBUILT_VARIABLE)
    if arguments.prepare and not (has_folder and named_targets()):
        parser.error("--prepare needs CLKERNELS_PREBUILT, and GPUs in CLKERNELS_TARGETS")
    return arguments


def prepare(part_names):
    """Compile everything ahead, for a machine that has no compilers."""
    for family, targets in named_targets().items():
        for part in (Probe(family), *parts_of(family, part_names)):
            part.prepare(targets)


def main():
    arguments = parse_arguments()
    # A program that the GPU could not run anyway must not stop the build of the others.
    os.environ["CLKERNELS_STRICT"] = "0"
    if arguments.prepare:
        prepare(arguments.parts)
        return 0
    try:
        place, device = choose_device(arguments.allow_cpu, arguments.timeout)
    except NoGpuError as error:
        print(error, file=sys.stderr)
        return 2
    print(f"Testing on {device}. This takes a few minutes.", flush=True)
    comparison = Comparison(place, device, arguments.timeout)
    rows = []
    for row in comparison.rows(arguments.parts):
        print(row, flush=True)
        rows.append(row)
    text = report.text_of(device, rows, comparison.notes)
    print(f"\n{text}")
    arguments.report.parent.mkdir(parents=True, exist_ok=True)
    arguments.report.write_text(text, "utf-8")
    print(f"The report is in {arguments.report}. Please send it to us, whatever it says.")
    return 1 if report.reasons_to_fail(rows) else 0


if __name__ == "__main__":
    sys.exit(main())
