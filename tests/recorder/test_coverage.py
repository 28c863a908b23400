"""`clkernels coverage` counts the prebuilt programs of a command, and explains each miss."""

import json
import subprocess
import sys

from benchmarks.support import CLKERNELS
from tests.recorder.conftest import BUILD
from tests.recorder.support import (
    AS_NVIDIA,
    BUILD_WITH_HEADERS,
    DEPENDS_ON_DEVICE,
    ONE,
    TWO,
)
from tests.support import CRASH, FILL, require_compiler, script

REQUIRE_ALL = ("--fail-under", 100)


def test_a_failed_command_fails_check_and_coverage_unless_failure_is_allowed(project):
    require_compiler("nvidia")
    project.write({"script.py": BUILD + "sys.exit(3)"})
    project.record(*AS_NVIDIA, given=[ONE], status=3)
    project.build("nvidia:sm_90")

    assert "lacks 0" in project.record(*AS_NVIDIA, "--check", given=[ONE], status=3)
    project.record(*AS_NVIDIA, "--check", "--allow-failure", given=[ONE])
    project.record(*AS_NVIDIA, "--check", "--allow-failure", given=[TWO], status=1)

    report = project.report(*AS_NVIDIA, *REQUIRE_ALL, given=[ONE], status=1)
    assert report["nvidia"]["status"] == 3
    project.coverage(*AS_NVIDIA, *REQUIRE_ALL, "--allow-failure", given=[ONE])
    project.write({"script.py": BUILD + CRASH})
    project.coverage(*AS_NVIDIA, *REQUIRE_ALL, "--allow-failure", given=[ONE], status=1)


def test_the_threshold_counts_seconds_and_the_slowest_miss_comes_first(project):
    require_compiler("nvidia")
    hits = [f"kernel void k{n}() {{}} // takes 1" for n in range(8)]
    given = [*hits, f"{ONE} // takes 2", f"{TWO} // takes 70"]
    project.write({"script.py": script("recorder/fake_clock") + BUILD})
    project.record(*AS_NVIDIA, given=hits)
    project.build("nvidia:sm_90")

    report = project.report(*AS_NVIDIA, "--fail-under", 10, given=given)["nvidia"]
    assert report["status"] == 0
    assert report["seconds"] == 80
    assert report["prebuilt_seconds"] == 8
    misses = [(miss["kernel"], miss["seconds"]) for miss in report["misses"]]
    assert misses == [("two", 70), ("one", 2)]

    output = project.coverage(*AS_NVIDIA, "--fail-under", 50, given=given, status=1)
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


def kernel_text(name, lines, arguments="global float *x, float factor"):
    return "\n".join([f"kernel void {name}({arguments}) {{", *lines, "}"])


def test_each_miss_is_reported_with_its_real_cause(project):
    require_compiler("nvidia")
    body = [f"x[{n}] = x[{n} + 1] * factor;" for n in range(6)]
    known = [
        kernel_text(name, body) for name in ("sized", "ordered", "listed", "rewritten")
    ]
    refused = "kernel void grouped(global int *x) { *x = get_sub_group_id(); }"
    project.write({"script.py": script("recorder/build_and_ignore_errors")})
    project.record(*AS_NVIDIA, given=[*known, refused])
    project.build("nvidia:sm_90")

    given = [
        kernel_text("sized", [line.replace("1", "640") for line in body]),
        kernel_text("ordered", body[::-1]),
        kernel_text("listed", body, "float factor, global float *x"),
        kernel_text("rewritten", ['while (factor--) printf("other words altogether");']),
        kernel_text("another", body),
        refused,
    ]
    misses = project.report(*AS_NVIDIA, given=given)["nvidia"]["misses"]
    reasons = {miss["kernel"]: miss["reason"] for miss in misses}
    assert "sizes are written into its text: 6 lines differ" in reasons["sized"]
    assert "the same lines in another order" in reasons["ordered"]
    assert "the same words in another order" in reasons["listed"]
    assert reasons["rewritten"].startswith("nothing like it")
    assert reasons["another"].startswith("nothing like it")
    assert "the build left out nvidia:sm_90:" in reasons["grouped"]
    assert "get_sub_group_id" in reasons["grouped"]


def test_coverage_uses_a_profile_only_when_asked_to(project):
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
    assert "--as" not in project.coverage(*REQUIRE_ALL, given=[ONE])


def test_on_pocl_a_work_group_size_that_was_not_prebuilt_is_a_miss(project, pocl):
    project.write({"script.py": script("recorder/launch_in_groups")})
    project.record(given=[8, 1])
    project.build("host")
    assert project.report(*REQUIRE_ALL, given=[8, 1])["local"]["misses"] == []

    report = project.report(*REQUIRE_ALL, given=[16, 1], status=1)["local"]
    (miss,) = report["misses"]
    assert "in groups of (16,)" in miss["reason"]
    assert report["prebuilt_seconds"] < report["seconds"] < report["command_seconds"]

    output = project.coverage(given=[8, 2])
    assert "VALUE is 2 here" in output
    assert "late-defines" not in output


def test_coverage_names_the_cause_and_the_setting_that_fixes_it(project):
    require_compiler("nvidia")
    project.write({"script.py": DEPENDS_ON_DEVICE})
    project.record(*AS_NVIDIA, given=[10])
    project.build("nvidia:sm_90")

    # With --json, standard output holds nothing but the report.
    command = [*CLKERNELS, "coverage", "pkg", "--json", "--as=nvidia", "--"]
    command += [sys.executable, "script.py", "20", "abs(-4)"]
    stdout = subprocess.check_output(command, cwd=project.root)
    report = json.loads(stdout)["profiles"]["nvidia"]
    assert report["programs"] == 3
    assert report["prebuilt"] == 1
    reasons = " ".join(miss["reason"] for miss in report["misses"])
    assert 'SIZE is 20 here and 10 there; set late-defines = ["SIZE"]' in reasons
    assert "VALUE is abs(-4) here and 1 there; record it with" in reasons

    output = project.coverage(*AS_NVIDIA, "--fail-under", 60, given=[20], status=1)
    assert "under 60% as nvidia" in output
    output = project.coverage("--as", "amd-gfx90a", given=[10])
    assert "no code for this device: build it for amd" in output

    with (project / "pyproject.toml").open("a") as file:
        file.write("\nlate-defines = ['SIZE']")
    project.build("nvidia:sm_90", CLKERNELS_STRICT=1)
    assert "2 of 2 programs prebuilt (100%)" in project.coverage(*AS_NVIDIA, given=[20])
    output = project.coverage(*AS_NVIDIA, given=[2.5])
    assert "SIZE is 2.5, which is no int literal" in output


def test_coverage_of_declared_kernels_and_of_a_command_that_builds_nothing(work, cpu):
    require_compiler("nvidia")
    work.declare().build("nvidia:sm_90")
    code = "from pkg._clkernels import *; load_kernel('fill');"
    code += "load_kernel('fill', defines={'VALUE': 'sizeof(int)'})"
    output = work.cli("coverage", "pkg", "--as=nvidia", "--", sys.executable, "-c", code)
    assert "1 of 2 programs" in output
    assert "add it to the kernel's `matrix`" in output

    output = work.cli("coverage", "pkg", "--", sys.executable, "-V", status=1)
    assert "built nothing" in output


def test_texts_with_equal_expansions_are_both_found_and_a_header_is_never_late(project):
    require_compiler("nvidia")
    project.write({"script.py": BUILD_WITH_HEADERS, "in/h.h": "#define VALUE 1"})
    texts = [f"#include {name}\n{FILL}" for name in ("<h.h>", '"h.h"')]
    assert "2 programs recorded" in project.record(*AS_NVIDIA, given=texts)
    project.build("nvidia:sm_90")
    assert "2 of 2 programs" in project.coverage(*AS_NVIDIA, given=texts)

    project.write({"in/h.h": "#define VALUE 2"})
    output = project.coverage(*AS_NVIDIA, given=texts)
    assert "VALUE is 2 here and 1 there; record it" in output


def test_a_vendors_name_counts_the_gpus_that_the_package_lacks(project):
    require_compiler("intel")
    project.record(given=[ONE])
    project.build("intel:tgllp,intel:adl-s")
    project.coverage("--as", "intel-tgllp", *REQUIRE_ALL, given=[ONE])

    reports = project.report("--as", "intel", *REQUIRE_ALL, given=[ONE], status=1)
    assert reports["intel-tgllp"]["prebuilt"] == 1
    assert reports["intel-pvc"]["prebuilt"] == 0
    # These GPUs share the profile intel-tgllp, but need their own code.
    (relatives,) = (name for name in reports if name.startswith("intel-tgllp on "))
    assert "Iris Xe (Core 12th/13th gen)" in relatives
    assert "UHD 770" not in relatives
    assert reports[relatives]["prebuilt"] == 0


def test_a_program_that_the_gpu_cannot_run_is_not_counted(project):
    require_compiler("intel")
    given = [ONE, "kernel void scale(global double *x) { *x *= 3.1; }"]
    project.record(given=given)
    project.build("intel:tgllp")
    output = project.coverage("--as", "intel-tgllp", *REQUIRE_ALL, given=given)
    assert "1 of 1 programs prebuilt (100%)" in output
    assert "the GPU has no doubles" in output
    # Another GPU has doubles, so it misses both programs.
    output = project.coverage("--as", "intel-pvc", given=given)
    assert "0 of 2 programs" in output
    assert "build it for intel:pvc" in output
    assert "left out" not in output
