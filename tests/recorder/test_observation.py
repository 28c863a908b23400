"""Running a command under the watcher, and explaining a run that built nothing."""

import re
import signal
import sys

import pytest

from setuptools_clkernels.project import recording_files
from tests.recorder.conftest import BUILD
from tests.recorder.support import AS_NVIDIA, DEPENDS_ON_DEVICE, ONE, TWO, recorded_names
from tests.support import CRASH, FILL, PRELUDE, needs_posix, script


def test_recording_works_through_a_tool_that_passes_on_little_but_pythonpath(project):
    inner = BUILD + "import os; print(context.devices[0].name, os.environ['HOME'])"
    project.write({"script.py": script("recorder/clean_environment"), "inner.py": inner})
    output = project.record(*AS_NVIDIA, given=[ONE])
    assert re.search(r"H100 80GB HBM3 .*clkernels-\w+.home", output)
    assert recorded_names(project) == ["one"]


@needs_posix
def test_recording_works_in_a_python_with_no_plugin_and_its_own_sitecustomize(work, pocl):
    hide_plugin = "import sys; sys.modules['setuptools_clkernels'] = None"
    work.write({"site/sitecustomize.py": hide_plugin})
    launcher = "import os, sys; os.environ['PYTHONPATH'] += os.pathsep + 'site';"
    launcher += "os.execv(sys.executable, [sys.executable, '-c', sys.argv[1]])"
    command = [sys.executable, "-c", launcher, script("recorder/without_the_plugin")]
    assert "1 programs recorded" in work.cli("record", "--into", "rec", "--", *command)


def test_a_command_that_is_missing_or_builds_nothing_is_an_error(work):
    output = work.cli("record", "--into", "r", "no-such", status=1)
    assert "'no-such' was not found" in output
    output = work.cli("record", "--into", "r", "--", sys.executable, "-V", status=1)
    assert "built nothing" in output


def test_a_python_that_ignores_pythonpath_is_an_error(project):
    command = "--", sys.executable, "-I", "script.py", ONE
    assert "see PYTHONPATH" in project.cli("record", "--into", "rec", *command, status=1)
    assert "holds no program" in project.build("spirv", status=1, CLKERNELS_STRICT=1)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import pyopencl", "it imported pyopencl, and made no program"),
        pytest.param(
            "import ctypes; ctypes.CDLL('libOpenCL.so.1')",
            "it does not use pyopencl",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc"),
        ),
    ],
)
def test_a_command_that_builds_in_another_way_gets_advice_on_caches(project, code, cause):
    output = project.write({"script.py": code}).record(status=1)
    assert cause in output
    assert "POCL_CACHE_DIR" in output
    assert "PYTHONPATH" not in output


def test_programs_that_share_a_kernel_are_named_after_their_other_kernels(project):
    project.record(given=[f"kernel void common() {{}} {text}" for text in (ONE, TWO)])
    assert recorded_names(project) == ["one", "two"]


def test_the_users_own_build_options_stay_out_of_a_recording(project):
    project.record(given=[ONE], PYOPENCL_BUILD_OPTIONS="-DDUMP=/home/someone/private")
    assert recorded_names(project) == ["one"]
    assert b"DUMP" not in b"".join(project.files().values())


def test_a_launch_is_recorded_when_the_kernel_outlives_its_program(work, intel):
    code = f"""{PRELUDE}
context = cl.create_some_context(False)
assert value_of(cl.Program(context, {FILL!r}).build("-DVALUE=7").fill) == 7
"""
    work.cli("record", "--into", "rec", "--", sys.executable, "-c", code)
    (program,) = recording_files.read_folders(work.root, ["rec"]).programs
    assert [launch.local_size for launch in program.launches] == [(4,)]


@pytest.mark.windows
def test_allow_failure_does_not_excuse_a_crash(project):
    if sys.platform == "win32":
        cause = "the fault 0xc0000005"
        status = 1
    else:
        cause = "SIGABRT"
        status = 128 + signal.SIGABRT
    project.write({"script.py": DEPENDS_ON_DEVICE + CRASH})
    output = project.record("--allow-failure", given=[10], status=status)
    assert f"the command was killed by {cause}" in output
    assert len(list(project.root.glob("rec/*.json"))) == 2
