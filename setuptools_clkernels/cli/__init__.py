"""Implements the `clkernels` command.

Each subcommand is a module with the functions `configure` and `run`. The module's
docstring is the subcommand's description in `--help`.

May import: runtime, config, project, worker, recorder, build, packs, adding, inspection.
"""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import ClKernelsError
from ..messages import say
from . import (
    add,
    build,
    capture,
    coverage,
    doctor,
    init,
    inspect,
    pack,
    profile,
    record,
    verify,
)
from .common import status_for_signal

_COMMANDS = (
    init,
    add,
    pack,
    record,
    coverage,
    profile,
    capture,
    build,
    inspect,
    doctor,
    verify,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `clkernels` with these arguments, and return its exit status."""
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    # Batch systems end a job with SIGTERM. Raising SystemExit lets the command clean up.
    signal.signal(signal.SIGTERM, _exit_on_signal)
    try:
        return int(arguments.run(arguments))
    except (ClKernelsError, OSError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return status_for_signal(signal.SIGINT)


def _parse(words: Sequence[str]) -> argparse.Namespace:
    if "--" not in words or words[0] != "add":
        return _make_parser().parse_args(words)
    # argparse cannot tell where one list of arguments ends and a second one starts.
    end_of_wheels = words.index("--")
    arguments = _make_parser().parse_args(words[:end_of_wheels])
    arguments.command = words[end_of_wheels + 1 :]
    return arguments


def _make_parser() -> argparse.ArgumentParser:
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
    return parser


def _exit_on_signal(number: int, _frame: object) -> None:
    sys.exit(status_for_signal(number))
