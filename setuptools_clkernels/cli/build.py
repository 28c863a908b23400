"""Compile a project's kernels without a wheel: to a bundle, or into a folder."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from ..build.pipeline import BuildOptions, build_bundle, build_into_folder
from ..config import load_project


def configure(parser: argparse.ArgumentParser) -> None:
    add_project(parser)
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument("--bundle", type=Path, metavar="FILE", help="write a bundle")
    output.add_argument("--into", type=Path, metavar="DIR", help="write DIR/_clkernels")
    parser.add_argument("--targets", metavar="LIST", help="override the targets")
    parser.add_argument(
        "--shard",
        type=_shard,
        default=BuildOptions.shard,
        metavar="I/N",
        help="compile only the I-th of N equal shares of the programs",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="compile afresh, and leave each job's files and commands in DIR",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="print each command")


def add_project(parser: argparse.ArgumentParser) -> None:
    about = "the folder of pyproject.toml"
    parser.add_argument("project", nargs="?", type=Path, default=Path(), help=about)


def run(arguments: argparse.Namespace) -> int:
    project = load_project(arguments.project, arguments.targets)
    options = BuildOptions(arguments.shard, keep=arguments.keep, verbose=arguments.verbose)
    if arguments.bundle:
        remarks = build_bundle(project, arguments.bundle, options)
    else:
        remarks = build_into_folder(project, arguments.into.resolve(), options)
    remarks.print()
    return 0


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1/4, 2/4, 3/4 or 4/4")
    return int(match[1]) - 1, int(match[2])
