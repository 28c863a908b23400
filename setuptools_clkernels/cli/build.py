"""Compile a project's kernels into a bundle or a folder, without building a wheel."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from ..build.pipeline import BuildOptions, build_bundle, build_into_folder
from ..config import load_project
from .common import add_project

_SHARD = re.compile(r"(?P<number>\d+)/(?P<count>\d+)")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels build`."""
    add_project(parser)
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument(
        "--bundle",
        type=Path,
        metavar="FILE",
        help="write a bundle: a zip of compiled code, for a later build to use",
    )
    output.add_argument(
        "--into",
        type=Path,
        metavar="DIR",
        help="write the loader and the compiled code to DIR/_clkernels",
    )
    parser.add_argument(
        "--targets",
        metavar="LIST",
        help="compile for these comma-separated targets instead of the project's; "
        "`none` compiles nothing",
    )
    parser.add_argument(
        "--shard",
        type=_parse_shard,
        default=BuildOptions.shard,
        metavar="I/N",
        help="split the programs into N equal parts, and compile only part I",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="compile without the cache, and keep each job's files and commands in DIR",
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="print each compiler command"
    )


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels build`, and return its exit status."""
    project = load_project(arguments.project, arguments.targets)
    options = BuildOptions(arguments.shard, keep=arguments.keep, verbose=arguments.verbose)
    if arguments.bundle:
        remarks = build_bundle(project, arguments.bundle, options)
    else:
        remarks = build_into_folder(project, arguments.into.resolve(), options)
    remarks.print()
    return 0


def _parse_shard(text: str) -> tuple[int, int]:
    """Parse the `I/N` of `--shard`. Return the part's index, counted from 0, and N."""
    if match := _SHARD.fullmatch(text):
        number = int(match["number"])
        count = int(match["count"])
        if 1 <= number <= count:
            return number - 1, count
    raise argparse.ArgumentTypeError(
        f"{text!r} is not valid; write I/N with I from 1 to N, such as 1/4"
    )
