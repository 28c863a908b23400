"""Runs a child process to its end, under a time limit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# Windows gives a process that dies a status of its own, from this one up.
_FIRST_FAULT, _CONTROL_C_EXIT = 0xC0000000, 0xC000013A


class Finished(NamedTuple):
    status: int
    output: str  # stdout and stderr together


def was_killed(status: int | None) -> bool:
    """Tell whether a process was stopped from outside, as by Ctrl-C, and not by its own fault."""
    if sys.platform == "win32":
        return status == _CONTROL_C_EXIT
    stops = signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGHUP
    return status in [-number for number in stops]


def has_died(status: int) -> bool:
    """Tell whether a process crashed or was killed, and so did not choose its status."""
    return status >= _FIRST_FAULT if sys.platform == "win32" else status < 0


def run(
    command: Sequence[str | Path],
    folder: Path,
    seconds: float,
    environment: Mapping[str, str | None] | None = None,
    into: str | None = None,
) -> Finished:
    """Run a command in `folder`. Raises subprocess.TimeoutExpired after `seconds`.

    `environment` changes that of this process, and None in it removes a variable.
    Standard output goes to the file `into` in `folder`, if that is given.
    """
    changed = {**os.environ, **(environment or {})}
    # Not a pipe, which a grandchild could hold open past the time limit.
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(tempfile.TemporaryFile())
        status = subprocess.run(
            command,
            cwd=folder,
            env={name: value for name, value in changed.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context((folder / into).open("wb")) if into else output,
            stderr=output,
            timeout=seconds,
            check=False,
        ).returncode
        output.seek(0)
        return Finished(status, output.read().decode(errors="replace").strip())
