"""`record --check` and `coverage --fail-under` pass only when they should, and say why not."""

import sys

import pytest

from setuptools_clkernels.project import recording_files
from setuptools_clkernels.project.programs import kernel_name
from setuptools_clkernels.runtime.options import Options
from tests.recorder.conftest import BUILD
from tests.support import FILL, require_compiler

NVIDIA = "--as", "nvidia"
ONE, TWO = (f"kernel void {name}() {{}}" for name in ("one", "two"))
# No driver but NVIDIA's takes this, and the script launches it.
ONLY_FOR_NVIDIA = (
    """
import numpy as np
text = """
    + repr("""
typedef struct { char a; double b[3]; } Wide;
#define KERNEL(name) kernel void name
KERNEL(lane)(global int *out, Wide wide, local float *tile, float4 v, constant short *c) {
  int x; asm("mov.u32 %0, %%laneid;" : "=r"(x));
  *out = x + __nvvm_read_ptx_sreg_tid_x();
}""")
    + """
program = cl.Program(context, text).build("-cl-nv-verbose")
queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
program.lane(queue, (1,), None, out, np.zeros(4), cl.LocalMemory(4), np.zeros(4, "f4"), out).wait()
assert program.source == text
cl.Program(context, "kernel void last() {}").build()
"""
)


def names(project):
    return sorted(
        s.name.rpartition("-")[0] for s in recording_files.load_all(project / "rec")
    )


@pytest.mark.parametrize("folder", ["in", "my headers"])
def test_a_quoted_include_folder_does_not_end_the_run(project, folder):
    project.write({f"{folder}/h.h": "#define VALUE 1"})
    project.record(*NVIDIA, given=[f'#include "h.h"\n{FILL}|-I "{folder}"', ONE])
    assert names(project) == ["fill", "one"]


def test_a_program_that_only_the_profiles_driver_takes_does_not_end_the_run(project):
    require_compiler("nvidia")
    project.write({"script.py": BUILD + ONLY_FOR_NVIDIA}).record(*NVIDIA)
    assert names(project) == ["lane", "last"]
    project.build("nvidia:sm_90", CLKERNELS_STRICT=1)
    assert "2 of 2 programs" in project.coverage("--fail-under", 100)


@pytest.mark.parametrize("profile", ["nvidia", "amd-gfx90a", "intel-tgllp"])
def test_a_program_that_the_profiles_driver_refuses_too_still_fails(project, profile):
    project.write({"script.py": "import sys; sys.excepthook = print" + BUILD})
    output = project.record(
        "--as", profile, given=["kernel void k() { x; }", ONE], status=1
    )
    assert ("undeclared identifier 'x'" in output, names(project)) == (True, ["k"])


def test_a_failed_command_fails_each_gate_unless_that_is_allowed(project):
    require_compiler("nvidia")
    project.write({"script.py": BUILD + "sys.exit(3)"})
    project.record(*NVIDIA, given=[ONE], status=3)
    project.build("nvidia:sm_90")
    assert "lacks 0" in project.record(*NVIDIA, "--check", given=[ONE], status=3)
    project.record(*NVIDIA, "--check", "--allow-failure", given=[ONE])
    project.record(*NVIDIA, "--check", "--allow-failure", given=[TWO], status=1)
    assert (
        project.report("--fail-under", 100, given=[ONE], status=1)["nvidia"]["status"] == 3
    )
    project.coverage("--fail-under", 100, "--allow-failure", given=[ONE])
    project.write({"script.py": BUILD + "import os; os.abort()"})
    project.coverage("--fail-under", 100, "--allow-failure", given=[ONE], status=1)


def test_seconds_count_and_the_dearest_miss_comes_first(project):
    require_compiler("nvidia")
    # The clock is the only stand-in: a build takes as long as its text says.
    clock = """
import re, time, pyopencl as cl
from _clk.runtime import patch
now, take = [0], patch._build_from_source
def slowly(program, *given):
    take(program, *given)
    now[0] += sum(map(int, re.findall(r"takes (\\d+)", program.source)))
patch._build_from_source, patch.perf_counter = slowly, lambda: now[0]
"""
    hits = [f"kernel void k{n}() {{}} // takes 1" for n in range(8)]
    given = [*hits, f"{ONE} // takes 2", f"{TWO} // takes 70"]
    project.write({"script.py": clock + BUILD}).record(*NVIDIA, given=hits)
    project.build("nvidia:sm_90")
    report = project.report("--fail-under", 10, given=given)["nvidia"]
    assert (report["status"], report["seconds"], report["prebuilt_seconds"]) == (0, 80, 8)
    assert [(m["kernel"], m["seconds"]) for m in report["misses"]] == [
        ("two", 70),
        ("one", 2),
    ]
    output = project.coverage("--fail-under", 50, given=given, status=1)
    total = "nvidia: 8 of 10 programs prebuilt (80%), 8.00 of 80.00 s saved (10%)"
    assert output.splitlines()[-1] == total


def test_spirv_alone_saves_no_seconds(project):
    project.record("--as", "intel-tgllp", given=[ONE])
    project.build("spirv")
    output = project.coverage(
        "--as", "intel-tgllp", "--fail-under", 50, given=[ONE], status=1
    )
    assert "it has only SPIR-V" in output
    assert "1 of 1 programs prebuilt (100%), 0.00 of" in output


def test_each_miss_has_its_real_cause(project):
    require_compiler("nvidia")
    body = [f"x[{n}] = x[{n} + 1] * factor;" for n in range(6)]

    def text(name, lines, arguments="global float *x, float factor"):
        return "\n".join([f"kernel void {name}({arguments}) {{", *lines, "}"])

    refused = "kernel void grouped(global int *x) { *x = get_sub_group_id(); }"
    catching = BUILD.replace(
        "    cl.Program", "    with contextlib.suppress(cl.Error): cl.Program"
    )
    project.write({"script.py": "import contextlib" + catching})
    known = [text(name, body) for name in ("sized", "ordered", "listed", "rewritten")]
    project.record(*NVIDIA, given=[*known, refused])
    project.build("nvidia:sm_90")
    given = [
        text("sized", [line.replace("1", "640") for line in body]),
        text("ordered", body[::-1]),
        text("listed", body, "float factor, global float *x"),
        text("rewritten", ['while (factor--) printf("other words altogether");']),
        text("another", body),
        refused,
    ]
    reasons = {
        m["kernel"]: m["reason"] for m in project.report(given=given)["nvidia"]["misses"]
    }
    assert "sizes are written into its text: 6 lines differ" in reasons["sized"]
    assert "the same lines in another order" in reasons["ordered"]
    assert "the same words in another order" in reasons["listed"]
    assert reasons["rewritten"].startswith("nothing like it")
    assert reasons["another"].startswith("nothing like it")
    assert "the build left out nvidia:sm_90:" in reasons["grouped"]
    assert "get_sub_group_id" in reasons["grouped"]


@pytest.mark.parametrize(
    ("text", "built", "expected"),
    [
        ("kernel void z() {} __kernel\nvoid b() {}", ["z", "b", "a_helper"], "b"),
        ("// kernel void a(\nvoid kernel __attribute__((x(1))) z() {}", [], "z"),
        ("#ifdef cl_khr_fp16\nkernel void a() {}\n#endif\nKERNEL void z() {}", ["a"], "z"),
        ("#define NAME real\nkernel void NAME() {}", ["real"], "real"),
        ("#define K(n) kernel void n()\nK(made) {}", ["made"], "made"),
        ("#if 1\nkernel void a() {}\n#endif", [], "a"),
    ],
)
def test_a_program_is_named_after_its_kernel(text, built, expected):
    assert kernel_name(text, Options(), built) == expected


def test_a_tool_that_passes_on_little_but_pythonpath(project):
    scrubbing = """
import os, subprocess, sys
kept = {n: v for n, v in os.environ.items() if n.startswith(("PYTHONPATH", "OCL_", "LD_"))}
sys.exit(subprocess.run([sys.executable, "inner.py", *sys.argv[1:]], env=kept).returncode)
"""
    inner = BUILD + "import os; print(context.devices[0].name, os.environ['HOME'])"
    output = project.write({"script.py": scrubbing, "inner.py": inner}).record(
        *NVIDIA, given=[ONE]
    )
    assert ("H100 80GB HBM3 /" in output, names(project)) == (True, ["one"])


def test_a_command_that_is_not_seen_to_build_fails(project):
    command = "--", sys.executable, "-I", "script.py", ONE
    assert "built nothing" in project.cli("record", "--into", "rec", *command, status=1)
