"""Run a command, and save each program that it builds through pyopencl."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

from ..messages import say, warn
from ..processes import has_died
from ..recorder.session import Session
from .common import add_command, add_profiles, chosen_profiles, status_for_signal

_RECORD_AGAIN = (
    "pyopencl's headers and generated code can change with each release of pyopencl, "
    "so record again when your users get a new release."
)
_KEY_CHARACTERS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels record`."""
    parser.add_argument(
        "--into",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder of recordings; new programs are added to those already there",
    )
    add_profiles(parser)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if the command builds a program that is not in DIR",
    )
    mode.add_argument(
        "--prune",
        action="store_true",
        help="also remove the programs in DIR that the command no longer builds",
    )
    add_command(parser)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels record`, and return its exit status."""
    profiles = chosen_profiles(arguments)
    session = Session(arguments.into, "record")
    session.run(arguments.command, profiles, write=not arguments.check)
    if arguments.prune:
        session.prune()

    for message in dict.fromkeys(session.warnings):  # each warning once
        warn(message)
    for gap in session.gaps:
        say(f"error: {gap}")
    if arguments.check:
        say(_check_summary(session))
    else:
        say(_record_summary(session, arguments.prune))
    return _exit_status(session, arguments)


def _exit_status(session: Session, arguments: argparse.Namespace) -> int:
    status = session.failure.status if session.failure else 0
    if has_died(status):
        is_signal = status < 0  # otherwise it is a fault code of Windows
        return status_for_signal(-status) if is_signal else 1
    if arguments.check and (session.new or not session.programs):
        return 1
    is_failure_allowed = arguments.allow_failure and not session.was_interrupted
    if status and not is_failure_allowed:
        return status
    return 1 if session.gaps else 0


def _check_summary(session: Session) -> str:
    """Return the result of `--check`: a count, and the programs that the folder lacks."""
    name_counts = Counter(session.new.values())
    missing = []
    for key, name in session.new.items():
        if name_counts[name] == 1:
            missing.append(name)
        else:
            missing.append(f"{name} [{key[:_KEY_CHARACTERS_SHOWN]}]")
    heading = (
        f"{session.programs} programs built, of which {session.into} lacks {len(missing)}"
    )
    return "\n  ".join([heading, *sorted(missing)])


def _record_summary(session: Session, has_pruned: bool) -> str:
    """Return a message that counts the recorded, the new and the removed programs."""
    new = len(session.new)
    message = f"{session.programs} programs recorded in {session.into}, {new} of them new"
    if has_pruned:
        message += f", {session.dropped} dropped"
    if new:
        message += f". {_RECORD_AGAIN}"
    return message
