"""Implements `pytest --clkernels=PACKAGE`, which runs the tests once for each code format.

Each run is a new process, because packages and drivers keep the programs that they built.
"""

from __future__ import annotations

import os
import sys
from collections import Counter
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ..recorder.observation import Observation

# This variable is set in the child runs, so that they do not start runs of their own.
_INSIDE_A_RUN = "_CLKERNELS_PYTEST_RUN"


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the option `--clkernels` to pytest."""
    parser.getgroup("clkernels").addoption(
        "--clkernels",
        metavar="PACKAGE",
        help="run the tests once for each format of PACKAGE's kernels that fits the device",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """With `--clkernels`, replace pytest's normal run by one run for each format.

    Returns the exit status of the first run that failed, or 0.
    """
    package = config.getoption("clkernels")
    if not package or _INSIDE_A_RUN in os.environ or config.getoption("help"):
        return None
    from ..errors import ClKernelsError

    try:
        formats = _available_formats(package)
    except ClKernelsError as error:
        raise pytest.UsageError(f"--clkernels: {error}") from None

    verdicts = []
    exit_status = 0
    for name, program_count in formats.items():
        print(f"clkernels: testing {name} ({program_count} programs)", flush=True)
        run = _run_tests(config, name)
        if run.was_interrupted:
            return pytest.ExitCode.INTERRUPTED
        verdict, status = _report_run(run, name)
        verdicts.append(f"{name} {verdict}")
        exit_status = exit_status or status
    if len(formats) == 1:  # only `source`
        verdicts.append("and nothing prebuilt fits this device")
    print(f"clkernels: {', '.join(verdicts)}")
    return exit_status


def _run_tests(config: pytest.Config, format_name: str) -> Observation:
    """Run pytest again in a child process, in which the loader uses only this format."""
    from ..recorder.observation import observe

    invocation = config.invocation_params
    command = [sys.executable, "-m", "pytest", *invocation.args]
    # `source` stays allowed, because programs that lack this format must still build.
    environment = {"CLKERNELS_FORMATS": f"{format_name},source", _INSIDE_A_RUN: "1"}
    return observe(command, "test", environment=environment, cwd=invocation.dir)


def _report_run(run: Observation, format_name: str) -> tuple[str, int]:
    """Print how many programs of a run were prebuilt. Return the run's verdict and exit status."""
    prebuilt = sum(seen.was_prebuilt for seen in run.programs)
    if format_name != "source":
        total = len(run.programs)
        percent = 100 * prebuilt // max(total, 1)
        print(
            f"clkernels: {format_name}: {prebuilt} of {total} programs prebuilt ({percent}%)"
        )
    if run.status:
        return "FAILED", abs(run.status)
    if format_name != "source" and not prebuilt:
        verdict = "NOT TESTED (the tests loaded nothing prebuilt)"
        return verdict, pytest.ExitCode.NO_TESTS_COLLECTED
    return "passed", 0


def _available_formats(package: str) -> dict[str, int]:
    """Count, for each format, the programs that pyopencl's default device can load in it.

    A format without programs is left out, except for `source`.
    """
    from ..inspection.packages import open_index
    from ..runtime.find import FORMATS, Text, find
    from ..worker import client

    devices = [client.default_device()]
    counts: Counter[str] = Counter()
    with open_index(package) as index:
        for program in index.programs():
            text = Text.by_key(program.text_key)
            found = find(index, text, program.options, devices, formats=FORMATS)
            formats = {candidate.origin.format for candidate in found.candidates}
            counts.update(formats | {"source"})
    return {name: counts[name] for name in FORMATS if counts[name] or name == "source"}
