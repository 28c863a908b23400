"""Make a pack: a wheel with prebuilt code for all the programs that a command builds."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from ..config import Settings
from ..config.load import split_names
from ..config.validation import convert
from ..errors import ClKernelsError, ConfigError
from ..inspection.coverage import WHAT_IS_TIMED, coverage
from ..inspection.packages import open_index
from ..messages import say
from ..packs.environment import (
    RECORDING_INFIX,
    Imports,
    check_name,
    imported_versions,
    likely_imports,
)
from ..packs.making import JobFacts, compile_recordings, summary
from ..packs.wheel import write_wheel
from ..recorder.profiles import Profile
from ..recorder.session import Session
from .common import COMMAND_HELP, add_profiles, chosen_profiles


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels pack`."""
    parser.add_argument("--name", required=True, help="the import name of the pack")
    parser.add_argument(
        "--into",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder in which to write the wheel",
    )
    add_profiles(parser)
    parser.add_argument(
        "--targets",
        metavar="LIST",
        help="compile for these comma-separated targets "
        "(default: the targets of the profiles, or of this machine)",
    )
    parser.add_argument(
        "--late-defines",
        default="",
        metavar="LIST",
        help="comma-separated macros whose values are set when the code is loaded",
    )
    parser.add_argument(
        "--recording",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FOLDER",
        help="pack the programs in these folders from `clkernels record`, "
        "instead of running a command",
    )
    parser.add_argument(
        "--version",
        type=Version,
        help="the version of the wheel (default: computed from its content)",
    )
    parser.add_argument(
        "--timeout",
        type=int,
        default=Settings.timeout,
        metavar="SECONDS",
        help="the time limit for one run of a compiler (default: %(default)s)",
    )
    parser.add_argument("command", nargs="*", metavar="COMMAND", help=COMMAND_HELP)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels pack`, and return its exit status."""
    # Check all arguments first, because the user's command may run for a long time.
    check_name(arguments.name, likely_imports(arguments.command, arguments.name))
    settings = _settings_from(arguments)
    if bool(arguments.command) == bool(arguments.recording):
        raise ClKernelsError("give either a command after `--`, or --recording")
    if arguments.recording and arguments.profiles:
        raise ClKernelsError(
            "--as cannot be used with --recording, because a recording already has its "
            "profiles; leave out --as"
        )
    profiles = chosen_profiles(arguments)

    arguments.into.mkdir(parents=True, exist_ok=True)
    if arguments.recording:
        _write_pack(arguments, arguments.recording, settings, JobFacts())
    else:
        _record_and_pack(arguments, profiles, settings)
    return 0


def _settings_from(arguments: argparse.Namespace) -> Settings:
    """Validate the options that are also settings of a project, and return them as Settings."""
    table = {"timeout": arguments.timeout}
    if arguments.targets is not None:
        table["targets"] = split_names(arguments.targets)
    table["late-defines"] = split_names(arguments.late_defines)
    problems: list[str] = []
    settings: Settings = convert(table, Settings, "pack", problems)
    if problems:
        # A problem starts with a key such as `pack.targets`. Show the option `--targets`.
        messages = [f"--{problem.removeprefix('pack.')}" for problem in problems]
        raise ConfigError("; ".join(messages))
    return settings


def _record_and_pack(
    arguments: argparse.Namespace, profiles: Sequence[Profile | None], settings: Settings
) -> None:
    """Record the user's command, make a pack of its programs, and print the time saved.

    If anything fails, the recording is kept, so that the command need not run again.
    """
    prefix = arguments.name + RECORDING_INFIX
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=arguments.into))
    how_to_resume = f"give --recording {shlex.quote(str(folder))} in place of the command"
    try:
        session = _record(arguments, profiles, folder)
        # Give this advice now, because a batch system may kill us without warning.
        say(
            f"compiling {session.programs} programs; if this is interrupted, {how_to_resume}"
        )
        job = _job_facts(session)
        # The driver must compile with the same variables as it did for the command.
        os.environ.update(job.variables)
        wheel = _write_pack(arguments, [folder], settings, job)
    except BaseException:
        if any(folder.iterdir()):
            say(f"what was recorded is kept; to pack it, {how_to_resume}")
        else:
            folder.rmdir()
        raise
    shutil.rmtree(folder)

    with open_index(str(wheel)) as index:
        reports = [coverage(index, observed) for observed in session.runs]
    print(WHAT_IS_TIMED, *reports, sep="\n")


def _record(
    arguments: argparse.Namespace, profiles: Sequence[Profile | None], folder: Path
) -> Session:
    """Run the user's command, and record its programs into `folder`.

    Raises ClKernelsError if the command failed, if programs may be missing, or if no
    program can be prebuilt.
    """
    say(f"running the command, and recording into {folder}")
    session = Session(folder, "pack")
    session.run(arguments.command, profiles, write=True)
    for observed in session.runs:
        check_name(arguments.name, Imports(observed.search_path, observed.modules))
    if session.was_interrupted:
        raise KeyboardInterrupt
    if session.failure:
        raise ClKernelsError(f"{session.failure.ending}, so there is no pack")
    if session.gaps:
        raise ClKernelsError(f"there is no pack, since {session.gaps[0]}")
    if session.programs == len(session.source_only):
        raise ClKernelsError("\n  ".join(["no program can be prebuilt:", *session.skipped]))
    return session


def _job_facts(session: Session) -> JobFacts:
    """Collect the drivers, variables and packages that the recorded command used."""
    drivers = set()
    variables: dict[str, str] = {}
    for observed in session.runs:
        for program in observed.programs:
            for device in program.devices:
                drivers.add(device.driver)
                variables.update(device.variables)
    first_run = session.runs[0]
    return JobFacts(
        drivers=drivers,
        variables=variables,
        ptx=session.ptx,
        skipped=session.skipped,
        packages=imported_versions(Imports(first_run.search_path, first_run.modules)),
    )


def _write_pack(
    arguments: argparse.Namespace,
    folders: Sequence[Path],
    settings: Settings,
    job: JobFacts,
) -> Path:
    """Compile the recordings in `folders`, write the wheel, and return the wheel's path."""
    built = compile_recordings(folders, settings, job)
    name = arguments.name
    version = str(arguments.version) if arguments.version else None
    wheel = write_wheel(arguments.into, name, version, built)
    megabytes = wheel.stat().st_size / 1e6
    print(f"Wrote {wheel} ({megabytes:.1f} MB). To use it, install it with pip.")
    print(f"If Python finds it through PYTHONPATH, the job must also `import {name}`.")
    print(*summary(built, job.skipped), sep="\n")
    return wheel
