"""Run a command, and save each program that it builds through pyopencl."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..build.run import warn
from ..recorder.profiles import Profile, load_profiles, vendors
from ..recorder.session import Session

FOLLOWS_PYOPENCL = (
    "The texts that pyopencl writes, and its headers, follow its release: "
    "record again when your users get a new one."
)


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
    add_command(parser)


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-failure",
        action="store_true",
        help="do not fail for the command's exit status, unless a signal killed it",
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="after `--`")


def add_profiles(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--as",
        dest="profiles",
        metavar="PROFILES",
        help=f"run once as each of these devices: a comma list of {', '.join(vendors())} "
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
    for message in dict.fromkeys(session.warnings):
        warn(message)
    programs, new = session.programs, len(session.new)
    if arguments.check:
        lacking = "".join(f"\n  {name}" for name in sorted(session.new.values()))
        outcome = (
            f"{programs} programs built, of which {arguments.into} lacks {new}{lacking}"
        )
    else:
        outcome = f"{programs} programs recorded in {arguments.into}, {new} of them new"
        outcome += f", {session.dropped} dropped" if arguments.prune else ""
        outcome += f". {FOLLOWS_PYOPENCL}" if new else ""
    for line in (*(f"error: {gap}" for gap in session.gaps), outcome):
        print(f"clkernels: {line}", file=sys.stderr)
    if session.status < 0:
        return 128 - session.status  # as a shell reports death by a signal
    if arguments.check and (new or not programs):
        return 1
    is_excused = arguments.allow_failure and not session.was_interrupted
    return (0 if is_excused else session.status) or int(bool(session.gaps))
