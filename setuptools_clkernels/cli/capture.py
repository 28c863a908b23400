"""Compile a project's programs with the NVIDIA driver, and save its PTX for later builds."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..build import driver_ptx
from ..config import Project, load_project
from ..messages import say, warn
from ..project.inputs import read_inputs
from ..project.programs import SourceProgram
from .common import add_project


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels capture`."""
    add_project(parser)
    parser.add_argument(
        "--into",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder in which to save the captures",
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if a program has no capture in DIR; this needs no GPU",
    )


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels capture`, and return its exit status."""
    project = load_project(arguments.project)
    # Do not read the existing captures here. A damaged one would raise an error, and this
    # command is the way to repair it.
    settings = replace(project.settings, captures=())
    programs = read_inputs(replace(project, settings=settings)).programs
    if arguments.check:
        return _check(project, programs, arguments.into)
    return _capture(project, programs, arguments.into)


def _check(project: Project, programs: Sequence[SourceProgram], folder: Path) -> int:
    """Print the programs that have no capture in `folder`, and return the exit status."""
    missing = driver_ptx.lacking(project, programs, folder)
    if not missing:
        say(f"{folder} lacks no program")
        return 0
    heading = (
        f"{folder} lacks these programs; to add them, run this command without --check "
        "on a machine with an NVIDIA GPU:"
    )
    say("\n  ".join([heading, *missing]))
    return 1


def _capture(project: Project, programs: Sequence[SourceProgram], folder: Path) -> int:
    """Update the captures in `folder`, print a summary, and return the exit status."""
    summary = driver_ptx.capture(project, programs, folder)
    for refusal in sorted(summary.refusals):
        warn(f"the driver refuses {refusal}")
    for failure in sorted(summary.failures):
        say(f"error: {failure}")
    say(
        f"{summary.made} captured, {summary.kept} unchanged, {summary.dropped} dropped, "
        f"in {folder}"
    )
    configured = [(project.root / name).resolve() for name in project.settings.captures]
    if folder.resolve() not in configured:
        say("builds do not use that folder yet; add it to tool.clkernels.captures")
    return 1 if summary.failures else 0
