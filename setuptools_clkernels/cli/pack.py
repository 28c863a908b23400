"""Make one wheel that speeds up a command's packages, wherever it is installed."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from ..config import Settings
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
from .record import add_profiles, chosen_profiles


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", required=True, help="the name of the pack's package")
    parser.add_argument(
        "--into", type=Path, required=True, metavar="DIR", help="the folder for the wheel"
    )
    add_profiles(parser)
    parser.add_argument(
        "--targets",
        metavar="LIST",
        help="default: those of the profiles, or of this machine",
    )
    parser.add_argument(
        "--late-defines", default="", metavar="LIST", help="macros to set at load time"
    )
    parser.add_argument(
        "--recording",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FOLDER",
        help="pack what is recorded there, in place of a command",
    )
    parser.add_argument(
        "--version", type=Version, help="default: one that follows the content"
    )
    parser.add_argument(
        "--timeout",
        type=int,
        default=Settings.timeout,
        metavar="SECONDS",
        help="for one run of a compiler",
    )
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="after `--`")


def run(arguments: argparse.Namespace) -> int:
    # Find fault with the arguments now, not after a long run.
    check_name(arguments.name, likely_imports(arguments.command, arguments.name))
    settings = _settings(arguments)
    if bool(arguments.command) == bool(arguments.recording):
        raise ClKernelsError("give either a command after `--`, or --recording")
    if arguments.recording and arguments.profiles:
        raise ClKernelsError("--as is for a command; a recording knows its profiles")
    profiles = chosen_profiles(arguments)
    arguments.into.mkdir(parents=True, exist_ok=True)
    if arguments.recording:
        _pack(arguments, arguments.recording, settings, JobFacts())
        return 0
    folder = Path(
        tempfile.mkdtemp(prefix=arguments.name + RECORDING_INFIX, dir=arguments.into)
    )
    again = f"give --recording {shlex.quote(str(folder))} in place of the command"
    try:
        session = _record(arguments, profiles, folder)
        # Said now, since a batch system may kill this process with no notice.
        say(f"compiling {session.programs} programs; if that is cut short, {again}")
        job = _job_of(session)
        os.environ.update(job.variables)  # the driver is to compile as it did for the job
        wheel = _pack(arguments, [folder], settings, job)
    except BaseException:
        if any(folder.iterdir()):
            say(f"what was recorded is kept; to pack it, {again}")
        else:
            folder.rmdir()
        raise
    shutil.rmtree(folder)
    with open_index(str(wheel)) as index:
        print(WHAT_IS_TIMED, *(coverage(index, run) for run in session.runs), sep="\n")
    return 0


def _record(
    arguments: argparse.Namespace, profiles: Sequence[Profile | None], folder: Path
) -> Session:
    """Run the command. Raises ClKernelsError unless all went well, and it built something."""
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


def _job_of(session: Session) -> JobFacts:
    devices = [d for run in session.runs for seen in run.programs for d in seen.devices]
    return JobFacts(
        drivers={device.driver for device in devices},
        variables=dict(pair for device in devices for pair in device.variables),
        ptx=session.ptx,
        skipped=session.skipped,
        packages=imported_versions(
            Imports(session.runs[0].search_path, session.runs[0].modules)
        ),
    )


def _settings(arguments: argparse.Namespace) -> Settings:
    table = {"timeout": arguments.timeout}
    for key, listed in (
        ("targets", arguments.targets),
        ("late-defines", arguments.late_defines),
    ):
        if listed is not None:
            table[key] = re.findall(r"[^\s,]+", listed)
    problems: list[str] = []
    settings: Settings = convert(table, Settings, "pack", problems)
    if problems:
        raise ConfigError(
            "; ".join(f"--{problem.removeprefix('pack.')}" for problem in problems)
        )
    return settings


def _pack(
    arguments: argparse.Namespace,
    folders: Sequence[Path],
    settings: Settings,
    job: JobFacts,
) -> Path:
    built = compile_recordings(folders, settings, job)
    name = arguments.name
    version = arguments.version and str(arguments.version)
    wheel = write_wheel(arguments.into, name, version, built)
    size = wheel.stat().st_size / 1e6
    print(f"Wrote {wheel} ({size:.1f} MB). To switch it on, pip install it.")
    print(f"Where it is reached through PYTHONPATH, the job must also `import {name}`.")
    print(*summary(built, job.skipped), sep="\n")
    return wheel
