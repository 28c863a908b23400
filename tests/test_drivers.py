"""Choosing a driver for the demo, the tests and the example."""

import sys

import pytest

from tests import drivers
from tests.support import ROOT

SHOW = (
    "import pyopencl as cl; print(cl.create_some_context(False).devices[0].platform.name)"
)


def test_a_driver_that_lists_a_device_and_cannot_build_is_passed_over(work, intel, pocl):
    command = (
        sys.executable,
        ROOT / "example_project/tests/with_driver.py",
        sys.executable,
        "-c",
        SHOW,
    )
    assert "Portable" in work.run(*command, DRIVERS_FOLDER=drivers.FOLDER)
    broken = {"POCL_EXTRA_BUILD_FLAGS": "-Dkernel=no_such_word"}
    assert "Intel" in work.run(*command, DRIVERS_FOLDER=drivers.FOLDER, **broken)


@pytest.mark.windows
def test_a_kernel_runs(work, cpu):
    work.declare().install("none")
    assert work.python("answer(outcome(load_kernel('fill')))") == ["source", 7]
