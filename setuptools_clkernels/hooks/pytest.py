"""Runs the tests once for each format that can load here, for `pytest --clkernels=PACKAGE`.

Each run is a new process, since packages and drivers keep what they have built.
"""

from __future__ import annotations

import os
import sys
from collections import Counter

import pytest

_INSIDE_A_RUN = "_CLKERNELS_PYTEST_RUN"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("clkernels").addoption(
        "--clkernels",
        metavar="PACKAGE",
        help="run the tests once for each format of PACKAGE's kernels that fits the device",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    package = config.getoption("clkernels")
    if not package or _INSIDE_A_RUN in os.environ or config.getoption("help"):
        return None
    from ..errors import ClKernelsError
    from ..recorder.observation import observe

    try:
        formats = _available_formats(package)
    except ClKernelsError as error:
        raise pytest.UsageError(f"--clkernels: {error}") from None
    command = [sys.executable, "-m", "pytest", *config.invocation_params.args]
    verdicts, statuses = [], []
    for name, programs in formats.items():
        print(f"clkernels: testing {name} ({programs} programs)", flush=True)
        # Programs that lack this format still have to build.
        environment = {"CLKERNELS_FORMATS": f"{name},source", _INSIDE_A_RUN: "1"}
        run = observe(
            command, "test", environment=environment, cwd=config.invocation_params.dir
        )
        if run.was_interrupted:
            return pytest.ExitCode.INTERRUPTED
        prebuilt, status = sum(seen.was_prebuilt for seen in run.programs), abs(run.status)
        if name != "source":
            share = 100 * prebuilt // max(len(run.programs), 1)
            print(
                f"clkernels: {name}: {prebuilt} of {len(run.programs)} programs prebuilt ({share}%)"
            )
        if status or prebuilt or name == "source":
            verdicts.append(f"{name} {'FAILED' if status else 'passed'}")
        else:
            verdicts.append(f"{name} NOT TESTED (the tests loaded nothing prebuilt)")
            status = pytest.ExitCode.NO_TESTS_COLLECTED
        statuses.append(status)
    if len(formats) == 1:
        verdicts.append("and nothing prebuilt fits this device")
    print(f"clkernels: {', '.join(verdicts)}")
    return next(filter(None, statuses), 0)


def _available_formats(package: str) -> dict[str, int]:
    """Count the programs that have each format, on the device that pyopencl would pick."""
    from ..inspection.packages import open_index
    from ..runtime.find import FORMATS, Text, find
    from ..worker import client

    devices = [client.default_device()]
    counts: Counter[str] = Counter()
    with open_index(package) as index:
        for program in index.programs():
            text = Text.by_key(program.text_key)
            found = find(index, text, program.options, devices, formats=FORMATS)
            counts.update({"source", *(one.origin.format for one in found.candidates)})
    return {name: counts[name] for name in FORMATS if counts[name] or name == "source"}
