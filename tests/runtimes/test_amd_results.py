"""AMD's code is run, under its real runtime, in the small emulator."""

from collections import Counter

import pytest

from benchmarks import support
from tests import open_cases
from tests.conformance import careless, runner
from tests.runtimes import launch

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
