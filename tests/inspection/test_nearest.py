from setuptools_clkernels.build.store import store_files
from setuptools_clkernels.config import Project, Settings
from setuptools_clkernels.inspection import nearest
from setuptools_clkernels.project.inputs import Inputs
from setuptools_clkernels.project.recordings import Recording
from setuptools_clkernels.runtime.options import Options
from setuptools_clkernels.runtime.store import Index


def recording(number, size):
    lines = (f"x[{n}] += SIZE * own_{'ab'[number % 2]}{number};" for n in range(9))
    text = "\n".join(["kernel void k(global int *x) {", *lines, "}"])
    return Recording(Options.of([("SIZE", str(size))]), {"": text}, {})


def test_a_miss_is_held_against_a_few_programs_and_still_finds_its_own(work, monkeypatch):
    programs = [recording(number, 1).program(f"k{number}") for number in range(500)]
    inputs = Inputs(Project(work.root, Settings()), {}, programs, {}, [])
    finder = nearest.Nearest(Index(work.write(store_files(inputs, {}, {})).root))
    compared, plain = [], nearest.option_changes
    monkeypatch.setattr(
        nearest, "option_changes", lambda *two: compared.append(1) or plain(*two)
    )
    for number in range(500):
        missed = recording(number, 2)
        text = missed.expansion.text
        reason = finder.explain(
            text, text, missed.options, nearest.Remedy("record it", True)
        )
        assert f"is k{number}: SIZE is 2 here and 1 there;" in reason
    assert 500 <= len(compared) <= 500 * 10
