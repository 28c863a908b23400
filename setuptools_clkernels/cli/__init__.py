"""The `clkernels` command. Each subcommand is a module with `configure` and `run`.

May import: runtime, config, project, worker, recorder, build, packs, inspection.
"""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import ClKernelsError
from ..messages import say
from . import build, capture, coverage, doctor, init, inspect, pack, profile, record, verify

_COMMANDS = init, record, coverage, profile, capture, build, pack, inspect, doctor, verify


def main(argv: Sequence[str] | None = None) -> int:
    """Run `clkernels` with these arguments, and give its exit status."""
    parser = argparse.ArgumentParser(
        prog="clkernels", description="Build and check prebuilt OpenCL kernels."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    # A batch system ends a job so. As an exception, it lets each command clean up.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        return int(arguments.run(arguments))
    except (ClKernelsError, OSError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
