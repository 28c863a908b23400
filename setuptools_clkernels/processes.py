"""Runs a child process to its end, under a time limit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Finished(NamedTuple):
    status: int
    output: str  # stdout and stderr together

    @property
    def was_killed(self) -> bool:
        """Stopped from outside, as for lack of memory, and not by its own fault."""
        stops = ("SIGINT", "SIGTERM", "SIGKILL", "SIGHUP")
        return any(-self.status == getattr(signal, name, None) for name in stops)


def run(
    command: Sequence[str | Path],
    folder: Path,
    seconds: float,
    environment: Mapping[str, str | None] | None = None,
    into: str | None = None,
) -> Finished:
    """`environment` changes this process's own; None removes a variable.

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
