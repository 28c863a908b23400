"""Say which of a command's programs a built package would serve on each device."""

from __future__ import annotations

import argparse
import json
import sys
import textwrap
from collections.abc import Mapping

from ..build.run import warn
from ..inspection.coverage import Coverage, coverage, profiles_for
from ..inspection.packages import open_index
from ..recorder.observation import LOG_IS_INCOMPLETE, NOTHING_BUILT, observe
from .record import add_command, add_profiles, announce


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="WHEEL_OR_PACKAGE")
    add_profiles(parser, "each vendor that the package has code for")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--fail-under",
        type=_percentage,
        metavar="PERCENT",
        help="exit with status 1 if the command fails, or a profile has a smaller "
        "share of its programs or of its seconds prebuilt",
    )
    add_command(parser)


def run(arguments: argparse.Namespace) -> int:
    reports: dict[str, Coverage] = {}
    errors = []
    is_gate = arguments.fail_under is not None
    with open_index(arguments.subject) as index:
        profiles = profiles_for(index, arguments.profiles)
        announce(profiles)
        for profile in profiles:
            observed = observe(arguments.command, profile, to_stderr=arguments.json)
            if observed.was_interrupted:
                raise KeyboardInterrupt
            where = f"as {profile.name}, "
            if observed.status:
                message = f"{where}{observed.ending}, so later programs may not be counted"
                if not is_gate or (arguments.allow_failure and observed.status > 0):
                    warn(message)
                else:
                    errors.append(f"{message}; to pass all the same, give --allow-failure")
            if not (observed.is_whole and observed.programs):
                errors.append(
                    where + (NOTHING_BUILT if observed.is_whole else LOG_IS_INCOMPLETE)
                )
            report = reports[profile.name] = coverage(index, observed, profile)
            if is_gate and min(report.percentages) < arguments.fail_under:
                errors.append(f"under {arguments.fail_under:g}% as {profile.name}")
    for error in errors:
        print(f"clkernels: error: {error}", file=sys.stderr)
    if arguments.json:
        found = {name: report.to_json() for name, report in reports.items()}
        print(json.dumps({"profiles": found}, indent=2))
    else:
        _print(reports)
    return 1 if errors else 0


def _print(reports: Mapping[str, Coverage]) -> None:
    for name, report in reports.items():
        if unsaved := [verdict for verdict in report.verdicts if verdict.reason]:
            print(f"As {name}, these still compile:")
        for verdict in unsaved:
            text = f"{verdict.seconds:.2f} s  {verdict.kernel}: {verdict.reason}"
            print(textwrap.indent(text, "  "))
    for name, report in reports.items():
        print(f"{name}: {report}")


def _percentage(text: str) -> float:
    if not 0 <= (number := float(text.removesuffix("%"))) <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 100")
    return number
