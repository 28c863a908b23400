"""Tests `pytest --clkernels`."""

import sys

from tests.support import PRELUDE


def test_the_pytest_plugin_runs_once_for_each_format(work, intel):
    work.declare().build("spirv,host")
    test = f"""{PRELUDE}
from pkg._clkernels import load_kernel, origin
def test_it():
    assert outcome(load_kernel("fill")) in (["native", 7], ["source", 7])
"""
    work.write({"test_it.py": test})
    run_tests = sys.executable, "-m", "pytest", "-q"
    assert "clkernels" not in work.run(*run_tests)
    output = work.run(*run_tests, "--clkernels=pkg", status=1)
    assert "clkernels: native passed, spirv FAILED, source passed" in output
    assert "clkernels: native: 1 of 1 programs prebuilt (100%)" in output
    assert "has no prebuilt programs" in work.run(*run_tests, "--clkernels=json", status=4)
    work.write({"test_it.py": "def test_it(): pass"})
    assert "spirv NOT TESTED" in work.run(*run_tests, "--clkernels=pkg", status=5)
