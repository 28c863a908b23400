"""Say which of a command's programs a built package would serve on each device."""

from __future__ import annotations

import argparse
import json
import sys
import textwrap

from ..build.run import warn
from ..inspection.coverage import Coverage, coverage, default_profiles
from ..inspection.packages import open_index
from ..recorder.observation import NOTHING_BUILT, observe
from ..recorder.profiles import load_profiles
from .record import add_profiles, announce


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="WHEEL_OR_PACKAGE")
    add_profiles(parser, "each vendor that the package has code for")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--fail-under",
        type=_percentage,
        metavar="PERCENT",
        help="exit with status 1 if a profile has a smaller share prebuilt",
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="after `--`")


def run(arguments: argparse.Namespace) -> int:
    reports: dict[str, Coverage] = {}
    is_whole = True
    with open_index(arguments.subject) as index:
        listed = (
            default_profiles(index) if arguments.profiles is None else arguments.profiles
        )
        profiles = load_profiles(listed)
        announce(profiles)
        for profile in profiles:
            observation = observe(arguments.command, profile, to_stderr=arguments.json)
            if observation.was_interrupted:
                raise KeyboardInterrupt
            if observation.status:
                warn(
                    f"as {profile.name}, {observation.ending}; later programs are not counted"
                )
            if not observation.programs:
                warn(f"as {profile.name}, {NOTHING_BUILT}")
                is_whole = False
            reports[profile.name] = coverage(index, observation.programs, profile)
    if arguments.json:
        found = {name: report.to_json() for name, report in reports.items()}
        print(json.dumps({"profiles": found}, indent=2))
    else:
        for name, report in reports.items():
            print(f"{name}: {report}")
            for kernel, reason in report.misses:
                print(textwrap.indent(f"{kernel}: {reason}", "  "))
    least = arguments.fail_under or 0
    if under := [name for name, report in reports.items() if report.percentage < least]:
        print(f"clkernels: under {least:g}% as {', '.join(under)}", file=sys.stderr)
    return 0 if is_whole and not under else 1


def _percentage(text: str) -> float:
    if not 0 <= (number := float(text.removesuffix("%"))) <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 100")
    return number
