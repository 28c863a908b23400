"""Load each artifact that fits a device of this machine, and compare it with a source build."""

from __future__ import annotations

import argparse

from ..inspection.packages import open_index
from ..inspection.verification import verify
from ..runtime.errors import NO_DEVICE_REMEDY
from ..worker import client
from .common import SUBJECT_HELP


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels verify`."""
    parser.add_argument("subject", metavar="WHEEL_OR_PACKAGE", help=SUBJECT_HELP)
    parser.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="the time limit for each load and each source build (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels verify`, and return its exit status."""
    devices = client.list_devices()
    passed = 0
    failed = 0
    with open_index(arguments.subject) as index:
        for check in verify(index, devices, arguments.timeout):
            if check.finding:
                failed += 1
                print(f"{check.subject}: FAILED: {check.finding}", flush=True)
            else:
                passed += 1
                print(f"{check.subject}: ok", flush=True)
    if not devices:
        print(f"With no OpenCL device, only hashes were checked. {NO_DEVICE_REMEDY}")
    elif not passed and not failed:
        print(
            "No artifact fits a device here, so only hashes were checked. "
            f"To see why, run `clkernels doctor {arguments.subject}`."
        )
    print(f"{passed} artifacts match a source build, {failed} findings")
    return 1 if failed else 0
