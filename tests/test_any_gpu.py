"""Tests `make test-gpu` itself. Intel's CPU driver stands in for a GPU that takes SPIR-V."""

import getpass
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from benchmarks import corpus
from tests import open_cases
from tests.any_gpu.report import without_private_names
from tests.support import ROOT, Workspace, script

COMMAND = sys.executable, "-m", "tests.any_gpu"
CASES = len(open_cases.names("spirv"))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("prepared"))
    work.run(
        *(*COMMAND, "--prepare", "--parts", "open-cases", "example"),
        PYTHONPATH=ROOT,
        CLKERNELS_PREBUILT=work.root,
        CLKERNELS_TARGETS="spirv",
    )
    return work.root


@pytest.fixture
def report_of(work, prepared, intel):
    """Runs the command on a copy of the prepared code, and returns its report."""
    shutil.copytree(prepared, work / "prebuilt")

    def run(*arguments, status, **variables):
        work.run(
            *(*COMMAND, "--allow-cpu", "--report", "report.txt", *arguments),
            status=status,
            PYTHONPATH=os.pathsep.join([str(work.root), str(ROOT)]),
            CLKERNELS_PREBUILT="prebuilt",
            **variables,
        )
        report = (work / "report.txt").read_text("utf-8")
        assert work.root.name not in report
        return report

    return run


def test_code_that_was_compiled_ahead_needs_no_tools(work, report_of):
    work.write({"sitecustomize.py": script("any_gpu_has_no_tools")})
    report = report_of("--parts", "open-cases", "example", status=0)
    assert "(not a GPU)" in report
    assert "Platform: Intel(R) OpenCL" in report
    assert report.endswith(f"PASSED: {CASES + 6} cases agree.\n")


def test_a_difference_fails_and_is_shown(work, report_of):
    """The prebuilt code is for another text than the one that is built from source."""
    work.run(
        *(*COMMAND, "--prepare", "--parts", "late-defines"),
        PYTHONPATH=ROOT,
        CLKERNELS_PREBUILT="prebuilt",
        CLKERNELS_TARGETS="spirv",
    )
    file = work / "prebuilt/any-gpu/spirv/late-defines/entries.json"
    first, *_ = json.loads(file.read_text())
    file.write_text(json.dumps([first]).replace("= sizeof(N);", "= 5;"))
    report = report_of("--parts", "late-defines", status=1)
    assert "INT N=+4 sizeof(N): 4 differ, as at index 0: 4 against 5" in report
    assert report.endswith("FAILED: 3 differ.\n")


def test_a_program_that_would_come_from_source_fails(work, report_of):
    """These programs have no code that the device takes, and the user allows source."""
    folder = work / "prebuilt/any-gpu/spirv/open-cases"
    shutil.rmtree(folder / "_clkernels")
    project = corpus.write_project(work / "project", open_cases.entries("spirv"))
    work.cli("build", project, "--targets", "none", "--into", folder)
    report = report_of("--parts", "open-cases", status=1, CLKERNELS_FORMATS="source")
    assert report.endswith(f"FAILED: {CASES} not prebuilt; no result was compared.\n")


def test_the_run_goes_on_after_a_crash_and_a_hang(work, report_of):
    work.write({"sitecustomize.py": script("any_gpu_breaks")})
    report = report_of("--parts", "open-cases", "--timeout", "8", status=1)
    first, second, *_ = open_cases.names("spirv")
    assert f"{first}: it crashed with status 9: cannot open <path>\n" in report
    assert f"{second}: it hung for more than 8 s\n" in report
    assert re.search(rf"open-cases +{CASES - 2} agree, 2 broken\n", report)


def test_the_run_ends_if_the_device_does_not_recover(work, report_of):
    work.write({"sitecustomize.py": script("any_gpu_breaks")})
    report = report_of("--parts", "open-cases", "example", status=1, STAYS_BROKEN=1)
    assert re.findall(r"(?m)^spirv +(.*)", report) == ["open-cases    1 broken"]
    assert "The device stopped running kernels" in report


@pytest.mark.parametrize(
    ("driver", "choice", "message"),
    [
        ("none", "", "No GPU was found. Install .* OpenCL sees no device."),
        ("intel", "", "No GPU was found. .*\n  PYOPENCL_CTX=0:0 "),
        ("intel", "0", "PYOPENCL_CTX is '0', which is no GPU."),
        ("intel", "absent", "PYOPENCL_CTX is 'absent', which is no GPU."),
    ],
)
def test_it_says_when_there_is_no_gpu(work, use_driver, driver, choice, message):
    use_driver(driver)
    output = work.run(*COMMAND, status=2, PYTHONPATH=ROOT, PYOPENCL_CTX=choice)
    assert re.match(message, output)


def test_messages_lose_paths_and_names():
    message = rf"{Path.home()}/a b.cl:3: '-I/opt/b' C:\Users\c: {getpass.getuser()} i / 2"
    assert without_private_names(message) == "<path>:3: '<path>' <path>: <name> i / 2"
