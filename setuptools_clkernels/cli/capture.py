"""Keep what this machine's NVIDIA driver makes of a project's programs, for all its GPUs."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from ..build import driver_ptx
from ..config import load_project
from ..messages import say
from ..project.inputs import read_inputs
from .build import add_project


def configure(parser: argparse.ArgumentParser) -> None:
    add_project(parser)
    parser.add_argument(
        "--into", type=Path, required=True, metavar="DIR", help="the folder of captures"
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if DIR lacks a program; this needs no GPU",
    )


def run(arguments: argparse.Namespace) -> int:
    project, folder = load_project(arguments.project), arguments.into
    # Reading the project's captures would stop at a damaged one, which this command mends.
    bare = replace(project, settings=replace(project.settings, captures=()))
    programs = read_inputs(bare).programs
    if arguments.check:
        if lacking := driver_ptx.lacking(project, programs, folder):
            advice = f"{folder} lacks these programs; run this on an NVIDIA GPU, without --check:"
            say("\n  ".join([advice, *lacking]))
            return 1
        say(f"{folder} lacks no program")
        return 0
    summary = driver_ptx.capture(project, programs, folder)
    for refusal in sorted(summary.refusals):
        say(f"warning: the driver refuses {refusal}")
    for failure in sorted(summary.failures):
        say(f"error: {failure}")
    say(
        f"{summary.made} captured, {summary.kept} unchanged, {summary.dropped} dropped, in {folder}"
    )
    listed = [(project.root / name).resolve() for name in project.settings.captures]
    if folder.resolve() not in listed:
        say("for a build to use that folder, name it in tool.clkernels.captures")
    return int(bool(summary.failures))
