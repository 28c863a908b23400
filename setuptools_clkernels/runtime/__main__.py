"""`python -m <package>._clkernels warm`."""

from __future__ import annotations

import argparse
import signal
import sys

from .core.errors import ClKernelsError
from .loader import warm


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}")
    about = "Build the programs that have no native code for the device, which PYOPENCL_CTX picks."
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "warm", help=about, description=about
    )
    command.add_argument("--jobs", type=int, metavar="N", help="default: one for each core")
    command.add_argument(
        "--for-image",
        action="store_true",
        help="for a container's image, which will run under another Linux kernel",
    )
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        warmed = warm(jobs=arguments.jobs, for_image=arguments.for_image)
    except ClKernelsError as error:
        print(f"clkernels: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("clkernels: interrupted; run it again to go on", file=sys.stderr)
        return 130
    for name, reason in warmed.failed:
        lines = reason.splitlines()
        cause = next((line for line in lines if "error" in line), "".join(lines[:1]))
        print(f"{name} will build from source: {cause}")
    print(warmed)
    return 0


if __name__ == "__main__":
    sys.exit(main())
