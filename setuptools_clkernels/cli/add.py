"""Add prebuilt code to finished wheels, with no change to the package's source."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..adding.finished_wheel import FinishedWheel
from ..adding.writing import check_destinations, write_wheels
from ..build.distributions import useless_families
from ..build.pipeline import BuildOptions
from ..build.recorded import JobFacts, compile_recordings, late_define_advice
from ..config import Project
from ..config.load import project_from
from ..errors import BuildError, ClKernelsError
from ..messages import warn
from ..project import recording_files
from ..project.inputs import declared_inputs
from ..pyproject import read_table
from ..recorder.session import Session
from . import prebuilding
from .common import add_allow_failure, chosen_profiles


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels add`."""
    parser.usage = "%(prog)s WHEEL... --into DIR [options] [-- COMMAND...]"
    parser.epilog = (
        "The programs are those that COMMAND builds, those in --recording, and those in "
        "[tool.clkernels] if the current folder has a project with that table."
    )
    parser.add_argument(
        "wheels", type=Path, nargs="+", metavar="WHEEL", help="a wheel, which is only read"
    )
    parser.add_argument(
        "--into",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder in which to write the new wheels",
    )
    parser.add_argument(
        "--package",
        metavar="NAME",
        help="the package that gets the code; needed only if a wheel has several",
    )
    prebuilding.add_options(parser)
    add_allow_failure(parser)
    parser.set_defaults(command=[])


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels add`, and return its exit status."""
    # Check all inputs first, because the user's command may run for a long time.
    project = _project_from(arguments)
    profiles = chosen_profiles(arguments)
    package = arguments.package or project.settings.package
    wheels = [FinishedWheel(file, package) for file in arguments.wheels]
    check_destinations(wheels, arguments.into)
    recording_files.read_folders(Path.cwd(), list(map(str, arguments.recording)))
    declared = declared_inputs(project)
    for wheel in wheels:
        wheel.check_declarations(declared)
    settings = project.settings
    has_programs = any(
        [arguments.recording, settings.kernels, settings.recordings, settings.generators]
    )

    if not arguments.command:
        if not has_programs:
            raise ClKernelsError(
                "there is nothing to compile; give a command after `--`, give --recording, "
                "or run this in the folder of a project that declares kernels"
            )
        _compile_and_write(wheels, arguments.into, project, arguments.recording, JobFacts())
        return 0

    folder = Path(tempfile.mkdtemp(prefix="clkernels-recording-"))
    session = Session(folder, "add")
    with prebuilding.kept_on_failure(session, profiles):
        job = prebuilding.record(
            session, arguments.command, profiles, allows_failure=arguments.allow_failure
        )
        for skipped in dict.fromkeys(job.skipped):
            warn(f"users will get a source build of {skipped}")
        if not (session.programs or has_programs):
            raise ClKernelsError(
                "none of the command's programs was recorded; if it loads declared kernels, "
                "run this in their project's folder"
            )
        folders = (
            [*arguments.recording, folder] if session.programs else arguments.recording
        )
        _compile_and_write(wheels, arguments.into, project, folders, job)
    return 0


def _project_from(arguments: argparse.Namespace) -> Project:
    """Return the project in the current folder, or an empty one, with the options applied."""
    options = prebuilding.settings_from(arguments)
    table = read_table(Path.cwd()) or {}
    if isinstance(table, dict):
        table = {"strict": True, **table}  # only a release runs this command
    project = project_from(table, Path.cwd(), arguments.targets)
    settings = replace(
        project.settings,
        late_defines=project.settings.late_defines + options.late_defines,
        timeout=arguments.timeout or project.settings.timeout,
    )
    return replace(project, settings=settings)


def _compile_and_write(
    wheels: Sequence[FinishedWheel],
    into: Path,
    project: Project,
    recordings: Sequence[Path],
    job: JobFacts,
) -> None:
    """Compile the programs once, write each wheel with them, and report the result."""
    platforms = ".".join(sorted({wheel.platform for wheel in wheels}))
    options = BuildOptions(requires_python=wheels[0].requires_python, platform=platforms)
    built = compile_recordings(project, recordings, job, options)
    built.remarks.print()
    wanted = {target.vendor for target in built.inputs.project.targets}
    if not built.vendors and wanted - useless_families(platforms):
        raise BuildError("no program could be prebuilt, so no wheel is written")
    if "host" in built.vendors and project.settings.targets is None:
        warn(
            "programs that were recorded without --as serve only this machine's own driver; "
            "for wheels that you publish, record with --as all"
        )

    written = write_wheels(wheels, built, into)
    for line in late_define_advice(built):
        print(line)
    for wheel, file in zip(wheels, written, strict=True):
        size = file.stat().st_size / 1e6
        added = size - wheel.file.stat().st_size / 1e6
        if wheel.has_index:
            print(f"The programs that {wheel.file} already had are replaced.")
        print(f"Added {added:.2f} MB to {wheel.package}, and wrote {file} ({size:.2f} MB).")
