"""Show the compilers and devices found, and what each device would load and why."""

from __future__ import annotations

import argparse
import json
import textwrap

from ..inspection.diagnosis import diagnose


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", nargs="?", metavar="WHEEL_OR_PACKAGE")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    report = diagnose(arguments.subject)
    if arguments.json:
        print(json.dumps(report, indent=2))
        return 0
    print("Compilers")
    for compiler in report["compilers"]:
        print(f"  {compiler['target']:8}{compiler['version'] or compiler['remedy']}")
    print("Devices")
    if report["remedy"]:
        print(f"  {report['remedy']}")
    for device in report["devices"]:
        print(f"  {device['name']} ({device['platform']} {device['driver_version']})")
        print(f"    fitting targets: {', '.join(device['targets']) or 'none'}")
        for program in device["programs"]:
            print(textwrap.indent(f"{program['program']}: {program['summary']}", "    "))
    if report["changed_packages"]:
        print("These have changed since the pack was made, so their programs may have too")
    for package in report["changed_packages"]:
        print(f"  {package['name']} {package['then']} is {package['now'] or 'absent'} here")
    if report["switched_off"]:
        print(f"The pack is off: {report['switched_off']}")
    return 0
