"""Run a command, and report which of its programs are prebuilt and how much time that saves."""

from __future__ import annotations

import argparse
import json
import textwrap
from collections.abc import Sequence

from ..inspection.coverage import WHAT_IS_TIMED, Coverage, coverage, coverage_of_relatives
from ..inspection.packages import open_index
from ..inspection.profiles import profiles_for, relatives_of, vendors_to_pose_as
from ..messages import say, warn
from ..processes import has_died
from ..recorder.observation import Observation, observe
from ..runtime.store import Index
from .common import SUBJECT_HELP, add_command, add_json, add_profiles


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels coverage`."""
    parser.add_argument("subject", metavar="WHEEL_OR_PACKAGE", help=SUBJECT_HELP)
    add_profiles(parser)
    add_json(parser)
    parser.add_argument(
        "--fail-under",
        type=_parse_percentage,
        metavar="PERCENT",
        help="exit with status 1 if the command fails, or if, for any profile, less than "
        "PERCENT of the programs are prebuilt or less than PERCENT of the build time is saved",
    )
    add_command(parser)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels coverage`, and return its exit status."""
    reports = _measure(arguments)
    errors = []
    for report in reports:
        if not report.gpus:  # the reports for relatives share their profile's run
            errors += _check_run(report.run, arguments.fail_under, arguments.allow_failure)
        errors += _check_minimum(report, arguments.fail_under)
    for error in errors:
        say(f"error: {error}")
    if arguments.json:
        profiles = {report.name: report.to_json() for report in reports}
        print(json.dumps({"profiles": profiles}, indent=2))
    else:
        _print_reports(reports)
    return 1 if errors else 0


def _measure(arguments: argparse.Namespace) -> list[Coverage]:
    """Run the user's command once for each profile, and return the coverage of each run."""
    reports = []
    with open_index(arguments.subject) as index:
        for profile in profiles_for(arguments.profiles):
            observed = observe(
                arguments.command, "coverage", profile, to_stderr=arguments.json
            )
            if observed.was_interrupted:
                raise KeyboardInterrupt
            report = coverage(index, observed)
            reports.append(report)
            if profile:
                relatives = relatives_of(profile, arguments.profiles)
                reports += coverage_of_relatives(index, report, relatives)
        if arguments.profiles is None:
            _suggest_profiles(index, reports[0].run)
    return reports


def _suggest_profiles(index: Index, observed: Observation) -> None:
    """Suggest `--as` if the package has native code only for other devices than the local ones."""
    if vendors := vendors_to_pose_as(index, observed):
        warn(
            "the package has no native code for the devices that the command used. To see "
            f"the coverage on other devices, give --as {','.join(vendors)}; the command's "
            "results and output files will then be wrong"
        )


def _check_run(
    observed: Observation, minimum: float | None, allow_failure: bool
) -> list[str]:
    """Return the errors in one run. A failure of the command that is allowed prints a warning.

    `minimum` is the value of `--fail-under`.
    """
    errors = []
    if observed.status:
        message = f"{observed.ending}, so later programs may not be counted"
        is_allowed = allow_failure and not has_died(observed.status)
        if minimum is None or is_allowed:
            warn(message)
        else:
            errors.append(f"{message}; to pass anyway, give --allow-failure")
    if observed.gap:
        errors.append(observed.where + observed.gap)
    return errors


def _check_minimum(report: Coverage, minimum: float | None) -> list[str]:
    """Return an error if the coverage is under `minimum`, the value of `--fail-under`."""
    errors = []
    programs = report.percent_of_programs
    seconds = report.percent_of_seconds
    if minimum is not None and min(programs, seconds) < minimum:
        errors.append(
            f"coverage is under {minimum:g}% as {report.name}, with {int(programs)}% of "
            f"the programs and {int(seconds)}% of the build time"
        )
    return errors


def _print_reports(reports: Sequence[Coverage]) -> None:
    for report in reports:
        unsaved = [verdict for verdict in report.verdicts if verdict.reason]
        if unsaved:
            print(f"As {report.name}, these still compile:")
        for verdict in unsaved:
            text = f"{verdict.seconds:.2f} s  {verdict.kernel}: {verdict.reason}"
            print(textwrap.indent(text, "  "))
    print(WHAT_IS_TIMED)
    for report in reports:
        print(report)


def _parse_percentage(text: str) -> float:
    number = float(text.removesuffix("%"))
    if not 0 <= number <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 100")
    return number
