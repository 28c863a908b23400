"""Runs a child process with a time limit, and interprets exit statuses."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

# Windows has no signals. A process that crashes or is killed gets a status in this range.
_WINDOWS_FIRST_FAULT = 0xC0000000
_WINDOWS_CONTROL_C = 0xC000013A


class Finished(NamedTuple):
    """The exit status and the output of a process that has ended."""

    status: int
    output: str  # stdout and stderr together


def was_killed(status: int | None) -> bool:
    """Tell whether a process was stopped from outside, for example by Ctrl-C.

    A crash does not count.
    """
    if sys.platform == "win32":
        return status == _WINDOWS_CONTROL_C
    stop_signals = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGHUP)
    return status in [-number for number in stop_signals]


def has_died(status: int) -> bool:
    """Tell whether an exit status means that the process crashed or was killed."""
    if sys.platform == "win32":
        return status >= _WINDOWS_FIRST_FAULT
    return status < 0


def run(
    command: Sequence[str | Path],
    folder: Path,
    seconds: float,
    environment: Mapping[str, str | None] | None = None,
    into: str | None = None,
) -> Finished:
    """Run a command in `folder` and wait for it to end.

    The command inherits our environment, with the changes in `environment`. A value of
    None there removes the variable. If `into` is given, standard output goes to the file
    of that name in `folder`. Raises subprocess.TimeoutExpired after `seconds`.
    """
    changed = {**os.environ, **(environment or {})}
    variables = {name: value for name, value in changed.items() if value is not None}
    with contextlib.ExitStack() as stack:
        # We use a file, because a grandchild could keep a pipe open past the time limit.
        output = stack.enter_context(tempfile.TemporaryFile())
        stdout: IO[bytes] = output
        if into:
            stdout = stack.enter_context((folder / into).open("wb"))
        process = subprocess.run(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=output,
            timeout=seconds,
            check=False,
        )
        output.seek(0)
        text = output.read().decode(errors="replace")
        return Finished(process.returncode, text.strip())
