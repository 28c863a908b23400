"""AMD's code is run, under its real runtime, in the small emulator."""

import re
import sys
from collections import Counter

import pytest

from benchmarks import support
from tests import open_cases
from tests.conformance import careless, runner
from tests.runtimes import launch
from tests.support import ROOT

PROGRAMS, CANNOT = 5, "cases that the emulator cannot run"


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setenv("CLKERNELS_ROCM_DEVICE_LIBS", str(launch.DEVICE_LIBRARIES))
    monkeypatch.setenv("CLKERNELS_FORMATS", "native")
    prefix = launch.prefix("amd", "gfx1100")
    return lambda *call: support.in_fresh_process(*call, prefix=prefix, seconds=200)


def wrong_answers(folder):
    from tests.runtimes.emulator import failures

    return open_cases.wrong_answers(folder, "amd"), failures


def careless_verdicts(folder, names):
    from tests.runtimes.emulator import failures

    found = []
    for case, verdict in runner.each_verdict("careless", folder, names):
        found.append((f"{case} {failures[:1]}", CANNOT if failures else verdict))
        failures.clear()
    return found


def test_open_cases(emulated):
    assert emulated(wrong_answers, open_cases.prepare("amd:gfx1100")) == [{}, []]


def test_careless_kernels(emulated):
    folder = runner.prepare("careless", "amd:gfx1100", programs=PROGRAMS)
    found = emulated(
        careless_verdicts, folder, [e.name for e in careless.entries(PROGRAMS)]
    )
    assert [case for case, verdict in found if verdict == "wrong"] == []
    # A later runtime's source builds may have instructions that it lacks.
    passed = Counter(verdict for _, verdict in found)["cases passed"]
    assert passed > 80, [case for case, verdict in found if verdict == CANNOT]


def test_the_command_for_any_gpu_finds_the_gpu_and_its_target(work):
    command = [sys.executable, "-m", "tests.any_gpu", "--report", "report.txt"]
    work.run(
        *launch.prefix("amd", "gfx1100"),
        *(*command, "--parts", "late-defines"),
        PYTHONPATH=ROOT,
        CLKERNELS_ROCM_DEVICE_LIBS=launch.DEVICE_LIBRARIES,
    )
    report = (work / "report.txt").read_text()
    assert "gfx1100 (an emulator, not hardware)" in report
    assert int(re.search(r"amd:gfx1100 +late-defines +(\d+) agree", report)[1]) > 200


def test_the_command_for_any_gpu_fails_where_no_kernel_runs(work):
    """The emulator knows only the gfx1100, so this GPU leaves both results untouched."""
    command = [sys.executable, "-m", "tests.any_gpu", "--report", "report.txt"]
    work.run(
        *launch.prefix("amd", "gfx1102"),
        *(*command, "--parts", "vectors"),
        status=1,
        PYTHONPATH=ROOT,
        CLKERNELS_ROCM_DEVICE_LIBS=launch.DEVICE_LIBRARIES,
        CLKERNELS_TARGETS="amd:gfx1100,amd:gfx11-generic",
    )
    report = (work / "report.txt").read_text()
    assert re.search(r"amd:gfx11-generic +vectors +3 not run\n", report)
    assert report.endswith("FAILED: no result was compared.\n")
