"""Make a pack: a wheel with prebuilt code for all the programs that a command builds."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from ..build.pipeline import BuildOptions
from ..build.recorded import JobFacts, compile_recordings
from ..config import Project, Settings
from ..errors import BuildError, ClKernelsError
from ..inspection.coverage import WHAT_IS_TIMED, coverage
from ..inspection.packages import open_index
from ..packs.environment import (
    RECORDING_INFIX,
    Imports,
    check_name,
    imported_versions,
    likely_imports,
)
from ..packs.summary import summary
from ..packs.wheel import write_wheel
from ..recorder.profiles import Profile
from ..recorder.session import Session
from . import prebuilding
from .common import COMMAND_HELP, chosen_profiles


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
    prebuilding.add_options(parser)
    parser.add_argument(
        "--version",
        type=Version,
        help="the version of the wheel (default: computed from its content)",
    )
    parser.add_argument("command", nargs="*", metavar="COMMAND", help=COMMAND_HELP)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels pack`, and return its exit status."""
    # Check all arguments first, because the user's command may run for a long time.
    check_name(arguments.name, likely_imports(arguments.command, arguments.name))
    if bool(arguments.command) == bool(arguments.recording):
        raise ClKernelsError("give either a command after `--`, or --recording")
    settings = prebuilding.settings_from(arguments)
    profiles = chosen_profiles(arguments)

    arguments.into.mkdir(parents=True, exist_ok=True)
    if arguments.recording:
        _write_pack(arguments, arguments.recording, settings, JobFacts())
    else:
        _record_and_pack(arguments, profiles, settings)
    return 0


def _record_and_pack(
    arguments: argparse.Namespace, profiles: Sequence[Profile | None], settings: Settings
) -> None:
    """Record the user's command, make a pack of its programs, and print the time saved."""
    prefix = arguments.name + RECORDING_INFIX
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=arguments.into))
    session = Session(folder, "pack")
    with prebuilding.kept_on_failure(session, profiles):
        job = prebuilding.record(session, arguments.command, profiles)
        if session.programs == len(session.source_only):
            raise ClKernelsError("\n  ".join(["no program can be prebuilt:", *job.skipped]))
        imports = [Imports(run.search_path, run.modules) for run in session.runs]
        for imports_of_run in imports:
            check_name(arguments.name, imports_of_run)
        job = job._replace(packages=imported_versions(imports[0]))
        wheel = _write_pack(arguments, [folder], settings, job)

    with open_index(str(wheel)) as index:
        reports = [coverage(index, observed) for observed in session.runs]
    print(WHAT_IS_TIMED, *reports, sep="\n")


def _write_pack(
    arguments: argparse.Namespace,
    folders: Sequence[Path],
    settings: Settings,
    job: JobFacts,
) -> Path:
    """Compile the recordings in `folders`, write the wheel, and return the wheel's path."""
    # A pack has no project, so an empty folder stands in for one.
    with tempfile.TemporaryDirectory(prefix="clkernels-") as empty:
        project = Project(Path(empty), settings)
        built = compile_recordings(project, folders, job, BuildOptions())
    built.remarks.print()
    if not built.vendors:
        raise BuildError("no program could be prebuilt, so there is no pack")

    name = arguments.name
    version = str(arguments.version) if arguments.version else None
    wheel = write_wheel(arguments.into, name, version, built)
    megabytes = wheel.stat().st_size / 1e6
    print(f"Wrote {wheel} ({megabytes:.1f} MB). To use it, install it with pip.")
    print(f"If Python finds it through PYTHONPATH, the job must also `import {name}`.")
    print(*summary(built, job.skipped), sep="\n")
    return wheel
