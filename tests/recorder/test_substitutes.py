"""Under `--as`, a run goes on when only the local driver refuses a program."""

import pytest

from setuptools_clkernels.compilers.questions.kernels import empty_kernels
from setuptools_clkernels.compilers.toolbox import Toolbox
from setuptools_clkernels.project.programs import SourceProgram
from setuptools_clkernels.runtime.options import Options
from tests.recorder.conftest import BUILD
from tests.recorder.support import AS_NVIDIA, ONE, recorded_names
from tests.support import FILL, require_compiler, script


@pytest.mark.parametrize("folder", ["in", "my headers"])
def test_a_quoted_include_folder_does_not_end_the_run(project, folder):
    project.write({f"{folder}/h.h": "#define VALUE 1"})
    project.record(*AS_NVIDIA, given=[f'#include "h.h"\n{FILL}|-I "{folder}"', ONE])
    assert recorded_names(project) == ["fill", "one"]


def test_a_program_that_only_the_profiles_driver_accepts_does_not_end_the_run(project):
    require_compiler("nvidia")
    project.write({"script.py": script("recorder/only_for_nvidia")})
    assert "these kernels, so they did nothing: lane\n" in project.record(*AS_NVIDIA)
    assert recorded_names(project) == ["lane", "last"]
    project.build("nvidia:sm_90", CLKERNELS_STRICT=1)
    assert "2 of 2 programs" in project.coverage(*AS_NVIDIA, "--fail-under", 100)


@pytest.mark.parametrize("profile", ["nvidia", "amd-gfx90a", "intel-tgllp"])
def test_a_program_that_the_profiles_driver_refuses_too_still_fails(project, profile):
    project.write({"script.py": "import sys; sys.excepthook = print" + BUILD})
    output = project.record(
        "--as", profile, given=["kernel void k() { x; }", ONE], status=1
    )
    assert "undeclared identifier 'x'" in output
    assert recorded_names(project) == ["k"]


def test_each_empty_kernel_has_its_own_arguments():
    require_compiler("spirv")
    text = "kernel void a(local int *p, short n) {} kernel void b(long n, global int *p) {}"
    program = SourceProgram(("program",), text, Options(), {}, (), {})
    with Toolbox() as toolbox:
        assert empty_kernels(program, "nvidia", toolbox).splitlines() == [
            "typedef struct { char bytes[8]; } Value0;",
            "typedef struct { char bytes[2]; } Value1;",
            "kernel void a(local char * argument0, Value1 argument1) {}",
            "kernel void b(Value0 argument0, global char * argument1) {}",
        ]
