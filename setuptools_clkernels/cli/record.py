"""Run a command, and save each program that it builds through pyopencl."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..messages import say, warn
from ..processes import has_died
from ..recorder.profiles import Profile, load_profiles, vendors
from ..recorder.session import Session

_FOLLOWS_PYOPENCL = (
    "The texts that pyopencl writes, and its headers, follow its release: "
    "record again when your users get a new one."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--into", type=Path, required=True, metavar="DIR", help="the folder to merge into"
    )
    add_profiles(parser)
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
        help="do not fail for the command's exit status, unless it crashed or was killed",
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="after `--`")


def add_profiles(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--as",
        dest="profiles",
        metavar="PROFILES",
        help=f"run once as each of these devices: a comma list of {', '.join(vendors())} "
        "and files. The command's results and output files will then be wrong",
    )


def chosen_profiles(arguments: argparse.Namespace) -> Sequence[Profile | None]:
    """Load the profiles of `--as`. Without it, there is one run with no profile."""
    return [None] if arguments.profiles is None else load_profiles(arguments.profiles)


def run(arguments: argparse.Namespace) -> int:
    profiles = chosen_profiles(arguments)
    session = Session(arguments.into, "record")
    session.run(arguments.command, profiles, write=not arguments.check)
    if arguments.prune:
        session.prune()
    for message in dict.fromkeys(session.warnings):
        warn(message)
    for gap in session.gaps:
        say(f"error: {gap}")
    say(_check_outcome(session) if arguments.check else _outcome(session, arguments.prune))
    status = session.failure.status if session.failure else 0
    if has_died(status):
        return 128 - status if status < 0 else 1  # as a shell reports death by a signal
    if arguments.check and (session.new or not session.programs):
        return 1
    is_excused = arguments.allow_failure and not session.was_interrupted
    if status and not is_excused:
        return status
    return 1 if session.gaps else 0


def _check_outcome(session: Session) -> str:
    counts = Counter(session.new.values())
    lacking = sorted(
        name if counts[name] == 1 else f"{name} [{key[:10]}]"
        for key, name in session.new.items()
    )
    total = (
        f"{session.programs} programs built, of which {session.into} lacks {len(lacking)}"
    )
    return "\n  ".join([total, *lacking])


def _outcome(session: Session, has_pruned: bool) -> str:
    new = len(session.new)
    outcome = f"{session.programs} programs recorded in {session.into}, {new} of them new"
    if has_pruned:
        outcome += f", {session.dropped} dropped"
    return f"{outcome}. {_FOLLOWS_PYOPENCL}" if new else outcome
