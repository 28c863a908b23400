"""Runs `python -m <package>._clkernels warm`."""

import argparse
import signal
import sys

from .errors import ClKernelsError
from .public import warm


def main() -> int:
    about = "Build the programs that have no native code for the device, which PYOPENCL_CTX picks."
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=about)
    parser.add_argument("command", choices=["warm"])
    parser.add_argument("--jobs", type=int, metavar="N", help="default: one for each core")
    parser.add_argument(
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
