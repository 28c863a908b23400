"""Load each artifact that fits a local device, and hold it against a source build."""

from __future__ import annotations

import argparse

from ..inspection.packages import open_index
from ..inspection.verification import verify
from ..runtime.errors import NO_DEVICE_REMEDY
from ..worker import client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="WHEEL_OR_PACKAGE")
    parser.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each load or build (default: 120)",
    )


def run(arguments: argparse.Namespace) -> int:
    devices = client.list_devices()
    loaded = findings = 0
    with open_index(arguments.subject) as index:
        for check in verify(index, devices, arguments.timeout):
            findings += bool(check.finding)
            loaded += not check.finding
            verdict = f"FAILED: {check.finding}" if check.finding else "ok"
            print(f"{check.subject}: {verdict}", flush=True)
    if not devices:
        print(f"With no OpenCL device, only hashes were checked. {NO_DEVICE_REMEDY}")
    elif not (loaded or findings):
        print(
            "No artifact fits a device here, so only hashes were checked. "
            f"`clkernels doctor {arguments.subject}` tells why."
        )
    print(f"{loaded} artifacts match a source build, {findings} findings")
    return 1 if findings else 0
