"""Keep what this machine's NVIDIA driver makes of a project's programs, for all its GPUs."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from ..build import capturing
from ..config import load_project
from ..messages import say
from ..project.inputs import read_inputs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project", nargs="?", type=Path, default=Path(), help="the folder of pyproject.toml"
    )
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
        if lacking := capturing.lacking(project, programs, folder):
            say(
                f"{folder} lacks these programs; run this on an NVIDIA GPU, without --check:"
            )
            print(*(f"  {name}" for name in lacking), sep="\n", file=sys.stderr)
            return 1
        say(f"{folder} lacks no program")
        return 0
    summary = capturing.capture(project, programs, folder)
    for refusal in sorted(summary.refusals):
        say(f"warning: the driver refuses {refusal}")
    for failure in sorted(summary.failures):
        say(f"error: {failure}")
    say(
        f"{summary.made} captured, {summary.kept} unchanged, {summary.dropped} dropped, in {folder}"
    )
    if folder.resolve() not in (
        (project.root / own).resolve() for own in project.settings.captures
    ):
        say("for a build to use that folder, name it in tool.clkernels.captures")
    return int(bool(summary.failures))
