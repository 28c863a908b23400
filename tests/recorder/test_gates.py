"""`record --check` and `coverage --fail-under` pass only when they should, and say why not."""

import re
import sys

import pytest

from setuptools_clkernels.project import recording_files
from setuptools_clkernels.project.names import kernel_names
from setuptools_clkernels.runtime.options import Options
from tests.recorder.conftest import BUILD
from tests.support import CRASH, FILL, require_compiler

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
    project.write({"script.py": BUILD + ONLY_FOR_NVIDIA})
    assert "these kernels, so they did nothing: lane\n" in project.record(*NVIDIA)
    assert names(project) == ["lane", "last"]
    project.build("nvidia:sm_90", CLKERNELS_STRICT=1)
    assert "2 of 2 programs" in project.coverage(*NVIDIA, "--fail-under", 100)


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
        project.report(*NVIDIA, "--fail-under", 100, given=[ONE], status=1)["nvidia"][
            "status"
        ]
        == 3
    )
    project.coverage(*NVIDIA, "--fail-under", 100, "--allow-failure", given=[ONE])
    project.write({"script.py": BUILD + CRASH})
    project.coverage(*NVIDIA, "--fail-under", 100, "--allow-failure", given=[ONE], status=1)


def test_seconds_count_and_the_dearest_miss_comes_first(project):
    require_compiler("nvidia")
    # The clock is the only stand-in: a build takes as long as its text says.
    clock = """
import re, time, pyopencl as cl
from _clk.runtime import building
now, remember = [0], building.remember_origin
def slowly(program, *given):
    remember(program, *given)
    now[0] += sum(map(int, re.findall(r"takes (\\d+)", program.source)))
building.remember_origin, building.perf_counter = slowly, lambda: now[0]
"""
    hits = [f"kernel void k{n}() {{}} // takes 1" for n in range(8)]
    given = [*hits, f"{ONE} // takes 2", f"{TWO} // takes 70"]
    project.write({"script.py": clock + BUILD}).record(*NVIDIA, given=hits)
    project.build("nvidia:sm_90")
    report = project.report(*NVIDIA, "--fail-under", 10, given=given)["nvidia"]
    assert (report["status"], report["seconds"], report["prebuilt_seconds"]) == (0, 80, 8)
    assert [(m["kernel"], m["seconds"]) for m in report["misses"]] == [
        ("two", 70),
        ("one", 2),
    ]
    output = project.coverage(*NVIDIA, "--fail-under", 50, given=given, status=1)
    total = "nvidia: 8 of 10 programs prebuilt (80%), which saves 8.00 s of the command's"
    assert output.splitlines()[-1].startswith(total)
    assert output.endswith("; pyopencl spent 80.00 s building\n")


def test_spirv_alone_saves_no_seconds(project):
    project.record("--as", "intel-tgllp", given=[ONE])
    project.build("spirv")
    output = project.coverage(
        "--as", "intel-tgllp", "--fail-under", 50, given=[ONE], status=1
    )
    assert "it has only SPIR-V" in output
    assert "1 of 1 programs prebuilt (100%), which saves 0.00 s" in output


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
        m["kernel"]: m["reason"]
        for m in project.report(*NVIDIA, given=given)["nvidia"]["misses"]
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
    assert kernel_names(text, Options(), built)[0] == expected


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
    assert re.search(r"H100 80GB HBM3 .*clkernels-\w+.home", output)
    assert names(project) == ["one"]


def test_a_command_that_is_not_seen_to_build_fails(project):
    command = "--", sys.executable, "-I", "script.py", ONE
    assert "see PYTHONPATH" in project.cli("record", "--into", "rec", *command, status=1)
    assert "holds no program" in project.build("spirv", status=1, CLKERNELS_STRICT=1)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("import pyopencl", "it imported pyopencl, and made no program"),
        pytest.param(
            "import ctypes; ctypes.CDLL('libOpenCL.so.1')",
            "it does not use pyopencl",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc"),
        ),
    ],
)
def test_a_command_that_builds_in_another_way_is_told_so(project, script, cause):
    output = project.write({"script.py": script}).record(status=1)
    assert cause in output
    assert ("POCL_CACHE_DIR" in output, "PYTHONPATH" in output) == (True, False)


def test_programs_that_share_a_kernel_are_named_after_another(project):
    project.record(given=[f"kernel void common() {{}} {text}" for text in (ONE, TWO)])
    assert names(project) == ["one", "two"]


def test_the_recorders_own_build_options_stay_out_of_a_recording(project):
    project.record(given=[ONE], PYOPENCL_BUILD_OPTIONS="-DDUMP=/home/someone/private")
    assert names(project) == ["one"]
    assert b"DUMP" not in b"".join(project.files().values())


def test_record_warns_of_options_that_cannot_be_prebuilt(project):
    output = project.record(
        *NVIDIA, given=[f"{ONE}|-cl-kernel-arg-info", f"{TWO}|-g -cl-opt-disable"]
    )
    assert (
        "one has the option -cl-kernel-arg-info, which no target can prebuild\n" in output
    )
    assert (
        "two has the option -g, which no target can prebuild without the driver" in output
    )
    assert "-cl-opt-disable" not in output


def test_coverage_poses_only_when_asked_to(project):
    require_compiler("nvidia")
    project.write(
        {"script.py": BUILD + "open('result', 'w').write(context.devices[0].name)"}
    )
    project.record(given=[ONE])
    project.build("nvidia:sm_90")
    output = project.coverage(given=[ONE])
    assert "give --as nvidia;" in output
    assert "local: 0 of 1 programs" in output
    assert "NVIDIA" not in (project / "result").read_text()
    project.build("host,nvidia:sm_90")
    assert "--as" not in project.coverage("--fail-under", 100, given=[ONE])


def test_on_pocl_a_launch_shape_that_is_not_built_in_is_a_miss(project, pocl):
    launch = f"""
import sys, pyopencl as cl
context = cl.create_some_context(False)
kernel = cl.Program(context, {FILL!r}).build("-DVALUE=" + sys.argv[2]).fill
out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 256)
kernel(cl.CommandQueue(context), (64,), (int(sys.argv[1]),), out).wait()
"""
    project.write({"script.py": launch}).record(given=[8, 1])
    project.build("host")
    assert project.report("--fail-under", 100, given=[8, 1])["local"]["misses"] == []
    report = project.report("--fail-under", 100, given=[16, 1], status=1)["local"]
    (miss,) = report["misses"]
    assert "in groups of (16,)" in miss["reason"]
    assert report["prebuilt_seconds"] < report["seconds"] < report["command_seconds"]
    output = project.coverage(given=[8, 2])
    assert ("VALUE is 2 here" in output, "late-defines" in output) == (True, False)
