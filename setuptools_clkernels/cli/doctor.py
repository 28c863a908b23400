"""Show this machine's compilers and devices, and which code each device would load, and why."""

from __future__ import annotations

import argparse
import json
import textwrap

from ..inspection.diagnosis import DeviceReport, Diagnosis, diagnose
from .common import SUBJECT_HELP, add_json


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels doctor`."""
    parser.add_argument("subject", nargs="?", metavar="WHEEL_OR_PACKAGE", help=SUBJECT_HELP)
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels doctor`, and return its exit status."""
    diagnosis = diagnose(arguments.subject)
    if arguments.json:
        print(json.dumps(diagnosis.to_json(), indent=2))
    else:
        _print_diagnosis(diagnosis)
    return 0


def _print_diagnosis(diagnosis: Diagnosis) -> None:
    print("Compilers")
    for compiler in diagnosis.compilers:
        print(f"  {compiler.target:8}{compiler.version or compiler.remedy}")

    print("Devices")
    if diagnosis.remedy:
        print(f"  {diagnosis.remedy}")
    for report in diagnosis.devices:
        _print_device(report)

    if diagnosis.changed_packages:
        print(
            "These packages changed after the pack was made, so their programs may differ"
        )
    for package in diagnosis.changed_packages:
        print(f"  {package.name} {package.then} is {package.now or 'absent'} here")
    if diagnosis.switched_off:
        print(f"The pack is off: {diagnosis.switched_off}")


def _print_device(report: DeviceReport) -> None:
    device = report.device
    print(f"  {device.name} ({device.platform} {device.driver_version})")
    print(f"    fitting targets: {', '.join(report.targets) or 'none'}")
    for choice in report.choices:
        print(textwrap.indent(f"{choice.program}: {choice.origin}", "    "))
