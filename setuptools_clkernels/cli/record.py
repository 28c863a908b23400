"""Run a command, and save each program that it builds through pyopencl."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..build.run import warn
from ..recorder.profiles import Profile, built_in, load_profiles
from ..recorder.session import Session


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--into", type=Path, required=True, metavar="DIR", help="the folder to merge into"
    )
    add_profiles(parser, "the local device")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if DIR lacks a program",
    )
    mode.add_argument(
        "--prune", action="store_true", help="also drop what the command no longer builds"
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="after `--`")


def add_profiles(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--as",
        dest="profiles",
        metavar="PROFILES",
        help=f"run once as each of these devices: a comma list of {', '.join(built_in())} "
        f"and files (default: {default})",
    )


def announce(profiles: list[Profile]) -> None:
    print(
        f"clkernels: pyopencl will report {', then '.join(p.device.name for p in profiles)}. "
        "Kernels still run on the local driver, so the command's results mean nothing.",
        file=sys.stderr,
    )


def run(arguments: argparse.Namespace) -> int:
    profiles = [] if arguments.profiles is None else load_profiles(arguments.profiles)
    session = Session(arguments.into)
    if profiles:
        announce(profiles)
    session.run(arguments.command, profiles, write=not arguments.check)
    if arguments.prune:
        session.prune()
    status, programs, new, warnings = session.summary
    for message in dict.fromkeys(warnings):
        warn(message)
    if arguments.check:
        lacking = "".join(f"\n  {name}" for name in sorted(session.new.values()))
        outcome = (
            f"{programs} programs built, of which {arguments.into} lacks {new}{lacking}"
        )
        if profiles and status > 0 and session.reached_all:
            status = 0  # results mean nothing here, and the failure hid no program
        status = 1 if new else status or int(not programs)
    else:
        outcome = f"{programs} programs recorded in {arguments.into}, {new} of them new"
        outcome += f", {session.dropped} dropped" if arguments.prune else ""
    print(f"clkernels: {outcome}", file=sys.stderr)
    # As a shell reports death by a signal.
    return status if status >= 0 else 128 - status
