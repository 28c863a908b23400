"""Run a command, and save each program that it builds through pyopencl."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..build.run import warn
from ..recorder import record


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--into",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder to merge into",
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="after `--`")


def run(arguments: argparse.Namespace) -> int:
    summary = record(arguments.command, arguments.into)
    for message in summary.warnings:
        warn(message)
    print(
        f"clkernels: {summary.programs} programs recorded in {arguments.into}, "
        f"{summary.new} of them new",
        file=sys.stderr,
    )
    # As a shell reports death by a signal.
    return summary.status if summary.status >= 0 else 128 - summary.status
