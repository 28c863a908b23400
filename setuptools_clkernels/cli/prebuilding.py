"""Holds what `pack` and `add` share: their options, and recording the user's command."""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..build.recorded import JobFacts
from ..config import Settings
from ..config.load import split_names
from ..config.validation import convert
from ..errors import ClKernelsError, ConfigError
from ..messages import say, warn
from ..processes import has_died
from ..recorder.profiles import Profile
from ..recorder.session import Session
from .common import add_profiles


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which programs to compile, and for what."""
    add_profiles(parser)
    parser.add_argument(
        "--recording",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FOLDER",
        help="compile the programs in these folders from `clkernels record`",
    )
    parser.add_argument(
        "--targets",
        metavar="LIST",
        help="compile for these comma-separated targets "
        "(default: those of the devices that the programs were recorded for)",
    )
    parser.add_argument(
        "--late-defines",
        default="",
        metavar="LIST",
        help="comma-separated macros whose values are set when the code is loaded",
    )
    parser.add_argument(
        "--timeout",
        type=int,
        metavar="SECONDS",
        help=f"the time limit for one run of a compiler (default: {Settings.timeout})",
    )


def settings_from(arguments: argparse.Namespace) -> Settings:
    """Validate the options that are also settings of a project, and return them as Settings."""
    if arguments.profiles and not arguments.command:
        raise ClKernelsError(
            "--as needs a command after `--`, because a recording already has its "
            "profiles; leave out --as"
        )
    table: dict[str, Any] = {"late-defines": split_names(arguments.late_defines)}
    if arguments.timeout is not None:
        table["timeout"] = arguments.timeout
    if arguments.targets == "none":
        table["targets"] = []
    elif arguments.targets is not None:
        table["targets"] = split_names(arguments.targets)
    problems: list[str] = []
    settings: Settings = convert(table, Settings, "options", problems)
    if problems:
        # A problem starts with a key such as `options.targets`. Show it as `--targets`.
        messages = [f"--{problem.removeprefix('options.')}" for problem in problems]
        raise ConfigError("; ".join(messages))
    return settings


@contextlib.contextmanager
def kept_on_failure(session: Session, profiles: Sequence[Profile | None]) -> Iterator[None]:
    """Delete a session's folder of recordings after the block, unless the block fails.

    In that case the user can go on without running the command again for each of `profiles`.
    """
    folder = session.into
    try:
        yield
    except BaseException:
        if not any(folder.iterdir()):
            folder.rmdir()
            raise
        say(f"what was recorded is kept; to use it, {_how_to_resume(folder)}")
        if unfinished := _unfinished(session, profiles):
            warn(f"that recording may lack programs for {', '.join(unfinished)}")
        raise
    shutil.rmtree(folder)


def _unfinished(session: Session, profiles: Sequence[Profile | None]) -> list[str]:
    """Name the profiles under which the command did not run to its end."""
    finished = [
        run.profile
        for run in session.runs
        if not (run.was_interrupted or run.gap or has_died(run.status))
    ]
    unfinished = [profile for profile in profiles if profile not in finished]
    return [profile.name if profile else "this machine" for profile in unfinished]


def record(
    session: Session,
    command: Sequence[str],
    profiles: Sequence[Profile | None],
    *,
    allows_failure: bool = False,
) -> JobFacts:
    """Run the user's command in a session, and return what its recordings do not store.

    Raises ClKernelsError if the command failed, or if programs may be missing.
    """
    say(f"running the command, and recording into {session.into}")
    session.run(command, profiles, write=True)
    if session.was_interrupted:
        raise KeyboardInterrupt
    if failure := session.failure:
        is_crash = has_died(failure.status)
        if is_crash or not allows_failure:
            can_be_allowed = session.purpose == "add" and not is_crash
            advice = "; if that is expected, add --allow-failure" if can_be_allowed else ""
            raise ClKernelsError(f"{failure.ending}, so no wheel is written{advice}")
    for run in session.runs:
        if run.status:
            warn(f"{run.ending}; only what it built until then is recorded")
    if session.gaps:
        raise ClKernelsError(f"no wheel is written, since {session.gaps[0]}")

    # Give this advice now, because a batch system may kill us without warning.
    advice = _how_to_resume(session.into)
    say(f"compiling {session.programs} programs; if this is interrupted, {advice}")
    job = _job_facts(session)
    # The driver must compile with the same variables as it did for the command.
    os.environ.update(job.variables)
    return job


def _job_facts(session: Session) -> JobFacts:
    """Collect the drivers and the variables that the recorded command used."""
    drivers = set()
    variables: dict[str, str] = {}
    for observed in session.runs:
        for program in observed.programs:
            for device in program.devices:
                drivers.add(device.driver)
                variables.update(device.variables)
    return JobFacts(drivers, variables, session.ptx, session.skipped, session.seconds)


def _how_to_resume(folder: Path) -> str:
    return f"give --recording {shlex.quote(str(folder))} in place of the command and of any --as"
