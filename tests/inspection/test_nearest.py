"""Tests the search for the prebuilt program that is most similar to a miss."""

from setuptools_clkernels.build.store import store_files
from setuptools_clkernels.config import Project, Settings
from setuptools_clkernels.inspection import nearest
from setuptools_clkernels.inspection.differences import Remedy, option_changes
from setuptools_clkernels.project.inputs import Inputs
from setuptools_clkernels.project.recordings import Recording
from setuptools_clkernels.runtime.options import Options
from setuptools_clkernels.runtime.store import Index


def recording(number, size):
    """Return a recording whose text depends on `number`, with SIZE defined as `size`."""
    lines = (f"x[{n}] += SIZE * own_{'ab'[number % 2]}{number};" for n in range(9))
    text = "\n".join(["kernel void k(global int *x) {", *lines, "}"])
    return Recording(Options.of([("SIZE", str(size))]), {"": text}, {})


def test_the_nearest_of_many_programs_is_found_with_few_comparisons(work, monkeypatch):
    programs = [recording(number, 1).program(f"k{number}") for number in range(500)]
    inputs = Inputs(Project(work.root, Settings()), {}, programs, {}, [])
    work.write(store_files(inputs, {}, {}))
    finder = nearest.Nearest(Index(work.root))
    comparisons = []

    def counting_option_changes(old, new):
        comparisons.append((old, new))
        return option_changes(old, new)

    monkeypatch.setattr(nearest, "option_changes", counting_option_changes)
    remedy = Remedy("record it", may_be_late=True)
    for number in range(500):
        missed = recording(number, 2)
        text = missed.expansion.text
        reason = finder.explain(text, text, missed.options, remedy)
        assert f"is k{number}: SIZE is 2 here and 1 there;" in reason
    assert 500 <= len(comparisons) <= 500 * 10
