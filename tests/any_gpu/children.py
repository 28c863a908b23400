"""Runs a task in a child process, which may crash or hang without harm to the run."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus, support

TASKS = "tests.any_gpu.tasks"
_SECONDS_TO_DIE = 10


class Outcome(NamedTuple):
    """What a task yielded, and why it did not end well. `problem` is empty if it did."""

    results: list
    problem: str


def run(task, *arguments, seconds, formats="source"):
    """Run a function of `tasks`. It is stopped after `seconds` without a new result.

    The child may load prebuilt code only in `formats`, and starts with empty caches.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        results = Path(scratch, "results")
        results.touch()
        log = Path(scratch, "log")
        search_path = filter(None, [str(corpus.ROOT), os.environ.get("PYTHONPATH")])
        environment = {
            **os.environ,
            **support.cache_variables(scratch),
            "CLKERNELS_FORMATS": formats,
            "PYTHONPATH": os.pathsep.join(search_path),
        }
        command = [sys.executable, "-Wignore", "-m", TASKS, results, task]
        # Not a pipe, which a process of the driver could hold open past the time limit.
        with log.open("wb") as output:
            child = subprocess.Popen(
                [*command, json.dumps(arguments, default=str)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        status = _wait(child, results, seconds)
        # What follows the last newline was cut short.
        lines = results.read_text("utf-8").split("\n")[:-1]
        return Outcome(list(map(json.loads, lines)), _problem(status, log, seconds))


def _wait(child, results, seconds):
    """Return the child's exit status, or None if it has stopped adding to `results`."""
    try:
        size = None
        while size != results.stat().st_size:
            size = results.stat().st_size
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(seconds)
        return None
    finally:
        child.kill()
        # A process that waits for a hung GPU may not even die.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_DIE)


def _problem(status, log, seconds):
    if status is None:
        return f"it hung for more than {seconds:g} s"
    if status == 0:
        return ""
    last_line = log.read_text("utf-8", "replace").strip().splitlines()[-1:]
    return ": ".join([f"it crashed with status {status}", *last_line])
