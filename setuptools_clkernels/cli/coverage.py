"""Say which of a command's programs a built package serves, and what that saves."""

from __future__ import annotations

import argparse
import json
import textwrap
from collections.abc import Iterator, Sequence

from ..inspection.coverage import (
    WHAT_IS_TIMED,
    Coverage,
    coverage,
    profiles_for,
    vendors_to_pose_as,
)
from ..inspection.packages import open_index
from ..messages import say, warn
from ..processes import has_died
from ..recorder.observation import observe
from .record import add_command, add_profiles


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="WHEEL_OR_PACKAGE")
    add_profiles(parser)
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
    reports: list[Coverage] = []
    with open_index(arguments.subject) as index:
        for profile in profiles_for(index, arguments.profiles):
            observed = observe(
                arguments.command, "coverage", profile, to_stderr=arguments.json
            )
            if observed.was_interrupted:
                raise KeyboardInterrupt
            reports.append(coverage(index, observed))
        if arguments.profiles is None and (vendors := vendors_to_pose_as(index, observed)):
            warn(
                "the package has no native code for the devices that the command used. To see "
                f"what it serves elsewhere, give --as {','.join(vendors)}; the command's "
                "results and output files will then be wrong"
            )
    errors = [error for report in reports for error in _errors(report, arguments)]
    for error in errors:
        say(f"error: {error}")
    if arguments.json:
        print(json.dumps({"profiles": {r.name: r.to_json() for r in reports}}, indent=2))
    else:
        _print(reports)
    return 1 if errors else 0


def _errors(report: Coverage, arguments: argparse.Namespace) -> Iterator[str]:
    observed, bar = report.run, arguments.fail_under
    if observed.status:
        message = f"{observed.ending}, so later programs may not be counted"
        if bar is None or (arguments.allow_failure and not has_died(observed.status)):
            warn(message)
        else:
            yield f"{message}; to pass all the same, give --allow-failure"
    if observed.gap:
        yield observed.where + observed.gap
    of_programs, of_seconds = report.percentages
    if bar is not None and min(of_programs, of_seconds) < bar:
        yield (
            f"under {bar:g}% as {report.name}, with {int(of_programs)}% of the programs "
            f"and {int(of_seconds)}% of the time that building takes"
        )


def _print(reports: Sequence[Coverage]) -> None:
    for report in reports:
        if unsaved := [verdict for verdict in report.verdicts if verdict.reason]:
            print(f"As {report.name}, these still compile:")
        for verdict in unsaved:
            text = f"{verdict.seconds:.2f} s  {verdict.kernel}: {verdict.reason}"
            print(textwrap.indent(text, "  "))
    print(WHAT_IS_TIMED, *reports, sep="\n")


def _percentage(text: str) -> float:
    if not 0 <= (number := float(text.removesuffix("%"))) <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 100")
    return number
