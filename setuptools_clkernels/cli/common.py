"""Defines the arguments and exit statuses that several subcommands share."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..recorder.profiles import Profile, load_profiles, vendors

SUBJECT_HELP = (
    "a wheel, a bundle, a package's folder, or an installed package's import name"
)
COMMAND_HELP = "the command to run, written after `--`"

_SIGNAL_STATUS_OFFSET = 128


def add_project(parser: argparse.ArgumentParser) -> None:
    """Add the optional argument that names the project's folder."""
    parser.add_argument(
        "project",
        nargs="?",
        type=Path,
        default=Path(),
        help="the folder that contains pyproject.toml (default: the current folder)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add the option `--json`."""
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def add_command(parser: argparse.ArgumentParser) -> None:
    """Add the user's command as an argument, and the option `--allow-failure`."""
    add_allow_failure(parser)
    parser.add_argument("command", nargs="+", metavar="COMMAND", help=COMMAND_HELP)


def add_allow_failure(parser: argparse.ArgumentParser) -> None:
    """Add the option `--allow-failure`."""
    parser.add_argument(
        "--allow-failure",
        action="store_true",
        help="ignore the command's exit status, unless the command crashed or was killed",
    )


def add_profiles(parser: argparse.ArgumentParser) -> None:
    """Add the option `--as`, which makes the user's command see other devices."""
    parser.add_argument(
        "--as",
        dest="profiles",
        metavar="PROFILES",
        help="run the command once for each profile, with pyopencl reporting that "
        "profile's device. PROFILES is `all`, for every built-in profile, or a "
        f"comma-separated list of vendors ({', '.join(vendors())}) and of files from "
        "`clkernels profile`. The command's results and output files can then be wrong",
    )


def chosen_profiles(arguments: argparse.Namespace) -> Sequence[Profile | None]:
    """Load the profiles that `--as` names. Without `--as`, return [None]: the local devices."""
    if arguments.profiles is None:
        return [None]
    return load_profiles(arguments.profiles)


def status_for_signal(number: int) -> int:
    """Return the exit status that a shell reports for a process that this signal ended."""
    return _SIGNAL_STATUS_OFFSET + number
