import re
import shutil
import subprocess
import sys
import time

import pytest

from tests.hooks.projects import PATH_WITH_SCRIPTS
from tests.support import FILL, ROOT, Workspace, require, require_compiler

OFFLINE = ["spirv", "nvidia:sm_90", "amd:gfx1100", "intel:tgllp"]


def counts(output):
    return tuple(map(int, re.search(r"(\d+) compiled, (\d+) cached", output).groups()))


def files_of(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_only_what_changed_is_compiled_again(work, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(work / "cache"))
    work.declare("kernels.other = 'other.cl'", "", '#include "a.h"\n' + FILL)
    work.write({"cl/a.h": '#include "b/b.h"', "cl/b/b.h": "#define VALUE 1"})
    work.write({"other.cl": "kernel void other() {}"})
    assert counts(work.build("spirv")) == (2, 0)
    assert counts(work.build("spirv")) == (0, 2)
    work.write({"cl/b/b.h": "#define VALUE 2"})
    assert counts(work.build("spirv")) == (1, 1)
    intact = files_of(work / "pkg")
    for entry in (work / "cache").rglob("builds*/*"):
        entry.write_bytes(entry.read_bytes()[:-1])
    assert counts(work.build("spirv")) == (2, 0)
    assert files_of(work / "pkg") == intact


@pytest.mark.parametrize("target", [*OFFLINE, "host"])
def test_a_syntax_error_names_the_authors_file_and_line(work, use_driver, target):
    use_driver("pocl") if target == "host" else require_compiler(target)
    toml = "[tool.clkernels.kernels.k]\nsources = ['a.cl', 'b.cl']"
    work.write(
        {"pyproject.toml": toml, "a.cl": '\n#include "in/h.h"\n', "b.cl": "\n\noops oops;"}
    )
    work.write({"in/h.h": "\n\n\n\nvoid f() { wrong; }"})
    output = work.build(target, status=1)
    assert "in/h.h:5:" in output
    assert "b.cl:3:" in output
    assert not (work / "pkg/_clkernels").exists()


def test_failing_on_some_targets_is_a_warning_unless_strict(work):
    require_compiler("amd")
    work.declare(source="#ifdef cl_khr_fp16\n#error no\n#endif\n" + FILL)
    assert "fill (VALUE=7) has no artifact for amd:gfx1100" in work.build(
        "spirv,amd:gfx1100"
    )
    assert work.targets() == ["spirv"]
    assert "strict is on" in work.build("spirv,amd:gfx1100", status=1, CLKERNELS_STRICT=1)


def test_a_missing_tool_is_a_warning_only_if_asked_for(work):
    work.declare("", "defines = { VALUE = 1 }\ntargets = ['intel', 'spirv']")
    assert "warning" not in work.build(PATH="")
    assert "ocloc is not on PATH; " in work.build("intel,spirv", PATH="")
    assert work.targets() == ["spirv"]


def test_host_without_a_driver_says_how_to_get_one(work, use_driver):
    use_driver("none")
    assert "pocl-binary-distribution" in work.declare().build("host")


def test_a_time_out_is_a_warning_and_is_not_cached(work):
    macros = "".join(f"#define M{n} M{n + 1} + M{n + 1}\n" for n in range(34))
    work.declare().build("spirv")  # the library, which need not be ready in a second
    work.declare("timeout = 1", source=f"{macros}#if M0\n#endif\n{FILL}")
    for _ in range(2):
        output = work.build("spirv")
        assert "timed out after 1 s; raise tool.clkernels.timeout" in output
        assert "0 compiled, 0 cached, 0 from bundles, 1 failed" in output


def test_a_kernel_narrows_the_projects_targets(work):
    require_compiler("nvidia")
    work.declare(
        "targets = ['spirv', 'nvidia']",
        "defines = {VALUE=1}\ntargets = ['nvidia:sm_61']",
    )
    work.build()
    assert work.targets() == ["nvidia:sm_61"]


def test_an_option_that_is_not_modelled_means_no_artifact(work):
    work.declare("", "defines = { VALUE = 1 }\noptions = ['-cl-nv-maxrregcount=32']")
    assert "-cl-nv-maxrregcount=32 is not modelled" in work.build("spirv")
    assert work.targets() == []


@pytest.mark.parametrize("target", [*OFFLINE, "nvidia:ptx"])
def test_output_is_the_same_from_any_folder(tmp_path, target):
    require_compiler(target)
    outputs = []
    for name in ("one", "a/second folder"):
        work = Workspace(tmp_path / name)
        work.declare(source='#include <pyopencl-complex.h>\n#include "h.h"\n' + FILL)
        work.write({"cl/h.h": "constant char name[] = __FILE__;"})
        work.build(target, CLKERNELS_CACHE_DIR=work / "cache", PYTHONHASHSEED=len(name))
        work.cli("build", "--targets", target, "--bundle", "pkg/b.zip")
        outputs.append(files_of(work / "pkg"))
    assert outputs[0] == outputs[1]
    index = work.index()
    assert next(index.programs()).artifacts
    for stored in (work / "pkg/_clkernels/objects").iterdir():
        for place in (tmp_path.name, "site-packages", "clkernels-", "setuptools_clk"):
            assert place.encode() not in index.read(stored.name)


def test_killed_and_simultaneous_builds_spoil_nothing(work, monkeypatch):
    work.declare("", f"matrix = {{ VALUE = {list(range(40))} }}").build("spirv", "expected")
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(work / "cache"))

    def start(into):
        command = [
            sys.executable,
            "-m",
            "setuptools_clkernels",
            "build",
            "--into",
            into,
        ]
        return subprocess.Popen([*command, "--targets", "spirv"], cwd=work.root)

    work.write({"a/__init__.py": "", "b/__init__.py": ""})
    killed = start("a")
    while killed.poll() is None and len(list(work.root.glob("cache/*/*"))) < 5:
        time.sleep(0.01)
    killed.kill()
    killed.wait()
    shutil.copytree(work / "expected/_clkernels", work / "a/_clkernels", dirs_exist_ok=True)
    (work / "a/_clkernels/index.json").unlink()  # as if it had died while writing
    assert [build.wait() for build in (start("a"), start("b"))] == [0, 0]
    for name in "ab":
        assert files_of(work / name / "_clkernels") == files_of(
            work / "expected/_clkernels"
        )


def test_a_folder_of_the_authors_is_never_emptied(work):
    work.declare().write({"pkg/_clkernels/notes.txt": "mine"})
    assert "notes.txt, which no build wrote" in work.build("spirv", status=1)
    assert (work / "pkg/_clkernels/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "body",
    [
        "half h = *out; *out = h * h;",
        "*out *= 0.5h;",
        "*out = vload2(0, (global half *)out).x;",
        "generic int *any = out;",
        "*out = sub_group_reduce_add(1);",
    ],
)
def test_what_only_some_drivers_offer_does_not_fail_the_build(work, body):
    pragma = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    work.declare(source=f"{pragma}kernel void k(global int *out) {{ {body} }}")
    assert "has no artifact for spirv" in work.build("spirv")


DOT = "#pragma OPENCL EXTENSION cl_khr_integer_dot_product : enable\n"


@pytest.mark.parametrize(
    ("before", "value", "options"),
    [
        ("#ifdef cl_intel_required_subgroup_size\n#define WIDTH 8\n#endif\n", "WIDTH", []),
        ("#if defined(__APPLE__) && !__IMAGE_SUPPORT__\n#error\n#endif\n"
         "#if __mali_arch__ > 7\n#define WIDTH 8\n#endif\n", "WIDTH", []),
        (DOT, "dot((uchar4)1, (uchar4)2) + dot_4x8packed_uu_uint(1u, 2u)", []),
        ("#pragma OPENCL EXTENSION cl_acme_magic : enable\n", "magic(1)", []),
        ("", "amd_bfe(1u, 2u, 3u) + intel_sub_group_shuffle(1, 0)", []),
        ("", "CLK_ENQUEUE_FAILURE", ["-cl-std=CL2.0"]),
        ("", '({ int x; asm("mov.u32 %0, %%laneid;" : "=r"(x)); x; })', []),
    ],
)  # fmt: skip
def test_what_some_device_may_take_ships_as_source(work, before, value, options):
    work.declare("", f"options = {options}", before + FILL.replace("VALUE", value))
    assert "has no artifact for spirv" in work.build("spirv")


@pytest.mark.parametrize(
    "value", ["work_group_size", "img_width", "ctz(1, 2)", "(double2)1", "1 +"]
)
def test_a_plain_mistake_fails_the_build_whatever_else_is_tested(work, value):
    before = DOT + "#ifdef cl_khr_fp16\nint f();\n#endif\n"
    work.declare("", "", before + FILL.replace("VALUE", value))
    assert "does not compile:\ncl/fill.cl:5:" in work.build("spirv", status=1)


def test_a_bug_in_a_pass_costs_only_that_artifact(work):
    broken = "from setuptools_clkernels.compilers.spirv import compiler\n"
    broken += "compiler.correct = lambda module: [][0]"
    work.declare(source=FILL + "// never cached").write({"site/sitecustomize.py": broken})
    output = work.build("spirv", PYTHONPATH=work / "site")
    assert "a bug in setuptools-clkernels, at sitecustomize.py:2: IndexError" in output


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_failure_to_write_is_not_remembered(work):
    table = f"constant int table[] = {{{'1234567,' * 20_000}}};\n"
    work.declare().build("spirv")  # the library
    work.declare("", "defines = { VALUE = 'table[*out]' }", table + FILL)
    limited = (
        'ulimit -f 400; exec "$0" -m setuptools_clkernels build --targets spirv --into pkg'
    )
    assert "1 failed" in work.run("sh", "-c", limited, sys.executable)
    assert counts(work.build("spirv")) == (1, 0)


def test_no_targets_and_no_compilers(work):
    work.declare("", "defines = { VALUE = 1 }\ntargets = ['intel']")
    assert "ocloc is not on PATH" in work.build(PATH="", CLKERNELS_STRICT=1, status=1)
    work.declare().cli("build", "--into", "pkg", "--targets", "", CLKERNELS_TARGETS="spirv")
    assert work.targets() == []


def test_kept_files_and_commands_make_the_same_code_again(work):
    require_compiler("nvidia")
    arguments = (
        "build",
        "--into",
        "pkg",
        "--targets",
        "nvidia:sm_90,spirv",
        "--keep",
        "kept",
    )
    assert "ptxas -arch=sm_90" in work.declare().cli(*arguments, "-v")
    assert counts(work.cli(*arguments)) == (2, 0)
    (folder,) = work.root.glob("kept/fill-*/nvidia-sm_90")
    assert "= 7;" in (folder / "preprocessed.cl").read_text()
    stages = "front-end.ll meaning.ll declared.ll optimised.ptx conventions.ptx header.ptx"
    expected = [
        f"{n}-{name}" for n, name in enumerate([*stages.split(), "program.cubin"], 1)
    ]
    assert sorted(file.name for file in folder.glob("[0-9]-*")) == expected
    assert (folder / "commands.sh").read_text().count(
        "-mlink-builtin-bitcode"
    ) == 2  # one run
    cubin = (folder / "7-program.cubin").read_bytes()
    (stored,) = work.index().programs()
    assert cubin in [work.index().read_code(artifact) for artifact in stored.artifacts]
    for name in ("7-program.cubin", "1-front-end.ll", "4-optimised.ptx"):
        (folder / name).unlink()
    Workspace(folder).run(require(shutil.which("sh"), "sh"), "commands.sh")
    assert (folder / "7-program.cubin").read_bytes() == cubin
    assert (folder / "1-front-end.ll").exists()


@pytest.mark.parametrize(
    ("body", "target", "message"),
    [
        ("mistake;", "spirv", "undeclared identifier 'mistake'"),
        ('asm("no.such;");', "nvidia:sm_90", "Not a name of any known instruction"),
        (
            'asm("mov.u32 %0, %1;" : "=r"(*out) : "n"(*out));',
            "nvidia:ptx",
            "an asm constant at run time",
        ),
        ("int absent(void); *out = absent();", "amd:gfx1100", "undefined"),
    ],
)
def test_a_compilers_failure_prints_the_command_that_repeats_it(
    work, body, target, message
):
    require_compiler(target)
    work.declare(source=f"kernel void k(global int *out) {{ {body} }}")
    output = work.build(target, status=1, CLKERNELS_STRICT=1)
    (command,) = re.findall(r"(?m)^To repeat it: (.*)", output)
    again = f"if {command}; then exit 0; else exit 1; fi"
    shell = require(shutil.which("sh"), "sh")
    assert message in work.run(shell, "-c", again, status=1, PATH=PATH_WITH_SCRIPTS)


def test_targets_that_give_nothing_are_reported_and_spoil_no_others(work):
    require_compiler("nvidia")
    others = "kernels.a = { sources = ['a.cl'], targets = ['nvidia:sm_99'] }\n"
    others += "kernels.b = { sources = ['b.cl'], targets = ['host'] }\n"
    others += "kernels.c = { sources = ['c.cl'], targets = ['nvidia:sm_90'] }"
    work.declare(others, "defines = { VALUE = 1 }\ntargets = ['nvidia:sm_90']")
    work.write({"a.cl": "// a", "b.cl": "// b", "c.cl": 'kernel void c() { printf("c"); }'})
    output = work.build()
    assert "nvidia:sm_99 is not built" in output
    assert "b has only the target host" in output
    assert work.targets() == ["nvidia:sm_90"] * 2


def test_a_store_carries_the_notices_of_what_is_in_it(work):
    def notices(targets):
        work.build(targets)
        file = work / "pkg/_clkernels/NOTICES"
        text = file.read_text("utf-8") if file.exists() else ""
        return [
            name for name in ("Thrust", "END OF TERMS", "SunPro", "libclc") if name in text
        ]

    require_compiler("amd"), require_compiler("intel")
    work.declare()
    assert notices("spirv") == []
    assert notices("amd:gfx1100") == ["SunPro"]
    assert notices("intel:tgllp") == ["SunPro", "libclc"]
    shutil.copytree(ROOT / "tests/formats/recording-2", work / "rec")
    work.declare("recordings = ['rec']")
    assert notices("spirv") == ["Thrust", "END OF TERMS"]
