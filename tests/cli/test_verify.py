"""Tests `clkernels verify`."""

from tests.support import FILL


def test_verify_passes_correct_artifacts(work, intel):
    attribute = "__attribute__((reqd_work_group_size(4, 1, 1))) "
    work.declare(source=attribute + FILL).build("spirv,host")
    assert "2 artifacts match a source build, 0 findings" in work.cli("verify", "pkg")


def test_verify_says_when_nothing_fits(work, pocl):
    work.declare().build("spirv")
    assert "No artifact fits a device here" in work.cli("verify", "pkg")


def test_verify_finds_the_code_of_another_program(work, pocl):
    work.declare(source="kernel void fill(int a, int b) {}").build("host")
    index = work.index()
    other = index.read_code(next(index.programs()).artifacts[0])
    work.declare().build("host")
    work.forge(lambda artifact, code: (artifact, other))
    output = work.cli("verify", "pkg", status=1)
    assert "fill has argument count 2, and source has 1" in output


def test_verify_survives_a_crash_and_a_hang(work, pocl):
    work.declare().build("host")
    assert "timed out" in work.cli("verify", "pkg", "--timeout", 0.01, status=1)
    # PoCL trusts the lengths in its binaries.
    work.forge(lambda artifact, code: (artifact, code[:60] + b"\x7f" * 400))
    assert "the driver crashed" in work.cli("verify", "pkg", status=1)
