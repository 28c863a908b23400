"""Tests `clkernels add` on small wheels."""

import re
import sys
import zipfile

import pytest
from packaging.metadata import Metadata

from setuptools_clkernels.build.distributions import this_platform
from setuptools_clkernels.build.embed import STAND_IN
from tests.adding.wheels import JOB, PACKAGE, USE, add, contents_of, installed, write_wheel
from tests.hooks.projects import LOAD, build, project
from tests.support import CRASH, FILL, ROOT, require_compiler

FOR_SM_90 = "--as", "nvidia", "--targets", "nvidia:sm_90"
MUST_NOT_RUN = sys.executable, "-c", "open('ran', 'w')"


@pytest.mark.windows
def test_the_package_finds_its_code_and_host_code_gives_the_wheel_a_platform(work, cpu):
    wheel = write_wheel(work)
    output = add(work, wheel, "--", *JOB)
    (result,) = work.root.glob("out/*")
    assert result.name == f"pkg-1-py3-none-{this_platform()}.whl"
    tags = contents_of(result)["pkg-1.dist-info/WHEEL"][2]
    assert f"Tag: py3-none-{this_platform()}\n".encode() in tags
    assert "serve only this machine's own driver" in output
    assert ("which PyPI refuses" in output) == (sys.platform == "linux")
    site = installed(work, result)
    assert site.python(USE.format(3)) == ["native", 3]
    assert site.python(USE.format(4)) == ["source", 4]


def test_the_result_is_a_correct_wheel_and_the_same_each_time(work, cpu):
    require_compiler("nvidia")
    files = {**PACKAGE, "pkg/run.sh": "true", "pkg/é, b.txt": "x"}
    wheel = write_wheel(work, files=files, name="Pkg")
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("pkg/empty/", "")
        archive.getinfo(
            "pkg/é, b.txt"
        ).external_attr = 0  # as some tools on Windows write it
    original = wheel.read_bytes()
    output = add(work, wheel, *FOR_SM_90, "--", *JOB)
    assert "H100" in output
    assert re.search(r"Added 0\.\d+ MB to pkg, and wrote .*\n\Z", output)
    assert wheel.read_bytes() == original

    result = work / "out" / wheel.name
    before = contents_of(wheel)
    after = contents_of(result)
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {
        "pkg/__init__.py",
        "pkg-1.dist-info/METADATA",
        "pkg-1.dist-info/RECORD",
    }
    assert b"pkg/empty/" not in after["pkg-1.dist-info/RECORD"][2]
    licences = Metadata.from_email(after["pkg-1.dist-info/METADATA"][2]).license_files
    texts = [after[f"pkg-1.dist-info/licenses/{name}"][2] for name in licences]
    assert texts[0] == (ROOT / "LICENSE").read_bytes()
    assert b"NVIDIA" in texts[1]

    # A second run replaces the code, so its result is that of a first run.
    other_job = sys.executable, "-c", "import pkg; pkg.build(5)"
    add(work, wheel, *FOR_SM_90, "--", *other_job, into="other")
    add(work, f"other/{wheel.name}", *FOR_SM_90, "--", *JOB, into="again", TZ="Asia/Tokyo")
    assert (work / "again" / wheel.name).read_bytes() == result.read_bytes()


def test_one_compilation_serves_the_wheels_of_all_systems(work, cpu):
    require_compiler("nvidia")
    expected = {
        f"cp311-abi3-{this_platform()}": ["host", "nvidia:sm_90"],
        "cp311-abi3-win_arm64": ["nvidia:sm_90"],
        "cp311-abi3-macosx_11_0_arm64.macosx_11_0_x86_64": [],
    }
    wheels = [write_wheel(work, tag) for tag in expected]
    targets = "--targets", "nvidia:sm_90,host"
    output = add(work, *wheels, *targets, "--", *JOB, CLKERNELS_CACHE_DIR=work / "cache")
    assert "2 compiled, 0 cached" in output
    for tag, its_targets in expected.items():
        assert work.targets(f"out/pkg-1-{tag}.whl") == its_targets
    for_macos = contents_of(work / "out" / wheels[2].name)
    assert (
        b"libdevice" not in for_macos["pkg-1.dist-info/licenses/pkg/_clkernels/NOTICES"][2]
    )
    assert "cannot use code for nvidia" in add(work, wheels[2], *FOR_SM_90, "--", *JOB)


def test_programs_come_from_the_command_the_recordings_and_the_project(work, cpu):
    wheel = write_wheel(work)
    work.cli(
        "record", "--into", "rec", "--", sys.executable, "-c", "import pkg; pkg.build(4)"
    )
    work.declare("targets = ['host']", source=FILL.replace("out", "declared"))
    output = add(work, wheel, "--recording", "rec", "--", *JOB)
    assert "These macros changed from program to program: VALUE (2 values)" in output
    site = installed(work, *work.root.glob("out/*"))
    assert site.python(USE.format(3)) == ["native", 3]
    assert site.python(USE.format(4)) == ["native", 4]
    assert site.python(LOAD) == ["native", 7]


def test_the_targets_default_to_the_recorded_vendors_and_to_all_if_declared(work, cpu):
    require_compiler("nvidia")
    wheel = write_wheel(work)
    job = sys.executable, "-c", "import pkg; pkg.build(3); pkg.build(4)"
    assert "try --late-defines VALUE" in add(work, wheel, "--as", "nvidia", "--", *job)
    vendors = {target.partition(":")[0] for target in work.targets(f"out/{wheel.name}")}
    assert vendors == {"nvidia"}

    work.declare()
    no_libraries = {"CLKERNELS_ROCM_DEVICE_LIBS": work.root}
    assert "amd is not built" in add(work, wheel, into="all", status=1, **no_libraries)
    assert not (work / "all").exists()


def test_a_late_define_that_one_program_needs_early_does_not_fail_the_release(work, cpu):
    require_compiler("nvidia")
    early = "kernel void k(global int *x) { local int y[VALUE]; *x = y[*x]; }"
    code = f"import pkg; pkg.build(3); pkg.SOURCE = {early!r}; pkg.build(3)"
    arguments = *FOR_SM_90, "--late-defines=VALUE", "--", sys.executable, "-c", code
    assert "needs the late define VALUE" in add(work, write_wheel(work), *arguments)


def test_a_program_with_native_code_for_intel_needs_no_spirv(work, cpu):
    require_compiler("intel")
    prints = 'kernel void k() { printf("%d", VALUE); }'
    job = sys.executable, "-c", f"import pkg; pkg.SOURCE = {prints!r}; pkg.build(3)"
    arguments = write_wheel(work), "--as=intel-tgllp"
    assert "has no SPIR-V" in add(
        work, *arguments, "--targets=intel:tgllp,spirv", "--", *job
    )
    assert "strict is on" in add(work, *arguments, "--targets=spirv", "--", *job, status=1)


def test_a_wheel_with_a_loader_gets_no_second_call_and_keeps_its_kernels(work, cpu):
    call = "from ._clkernels import patch_pyopencl\npatch_pyopencl()\n"
    project(work, ".", settings="targets = ['host']")
    work.write({"pkg/__init__.py": PACKAGE["pkg/__init__.py"] + call}).cli("init")
    wheel = build(work, "--wheel", "--skip-dependency-check", CLKERNELS_TARGETS="none")
    add(work, wheel, "--", *JOB)
    (result,) = work.root.glob("out/*")
    assert contents_of(result)["pkg/__init__.py"] == contents_of(wheel)["pkg/__init__.py"]
    site = installed(work, result)
    assert site.python(USE.format(3)) == ["native", 3]
    assert site.python(LOAD) == ["native", 7]

    message = "has the declared kernel fill, which is missing or different here"
    assert message in add(site, wheel, "--", *MUST_NOT_RUN, status=1)
    work.write({"cl/in/h.h": "#define VALUE 8"})
    assert message in add(work, wheel, status=1)


def test_importing_the_package_is_light_and_needs_neither_pyopencl_nor_a_new_python(work):
    require_compiler("spirv")
    wheel = write_wheel(work, files={"pkg/__init__.py": ""})
    add(work.declare("targets = ['spirv']"), wheel)
    site = installed(work, work / "out" / wheel.name)
    # With -S, no installed package can be imported.
    code = "import sys, pkg; print(*sys.modules, *vars(pkg))"
    names = set(site.run(sys.executable, "-S", "-c", code).split())
    assert "pkg._clkernels" in names
    assert names.isdisjoint({"json", "pathlib", "pkg._clkernels.store", "_use_clkernels"})
    pretend = "import sys; sys.version_info = 3, 6; "
    assert "_clkernels" not in site.run(sys.executable, "-S", "-c", pretend + code)


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        ("import pyopencl", [], "built nothing through pyopencl"),
        (
            "pkg.build(3); exit(5)",
            [],
            "status 5, so no wheel is written; if that is expected",
        ),
        (f"pkg.build(3); {CRASH}", ["--allow-failure"], "was killed by"),
        ("pkg.build(3)", ["--as=nvidia", "--targets=nvidia:sm_90,amd"], "amd is"),
    ],
)
def test_a_failure_writes_nothing(work, cpu, code, options, message):
    require_compiler("nvidia")
    job = sys.executable, "-c", f"import pkg; {code}"
    (work / "tmp").mkdir()
    output = add(
        work, write_wheel(work), *options, "--", *job, status=1, TMPDIR=work / "tmp"
    )
    assert message in output.partition("error: ")[2]
    assert not (work / "out").exists()


def test_a_failed_command_can_be_allowed_or_resumed(work, cpu):
    wheel = write_wheel(work)
    job = sys.executable, "-c", "import pkg; pkg.build(3); exit(5)"
    (work / "tmp").mkdir()
    output = add(work, wheel, "--", *job, status=1, TMPDIR=work / "tmp")
    (kept,) = work.root.glob("tmp/*")
    assert kept.name in output.partition("what was recorded is kept")[2]
    add(work, wheel, "--recording", kept, into="resumed")
    add(work, wheel, "--allow-failure", "--", *job, TMPDIR=work / "tmp")
    assert list(work.root.glob("tmp/*")) == [kept]
    (resumed,) = work.root.glob("resumed/*")
    assert work.targets(resumed) == work.targets(f"out/{resumed.name}") == ["host"]


def test_a_kept_recording_names_the_profiles_that_did_not_finish(work, cpu):
    code = f"import pkg; pkg.build(3)\nif 'H100' in pkg.context().devices[0].name: {CRASH}"
    arguments = "--as=amd-gfx90a,nvidia", "--", sys.executable, "-c", code
    output = add(work, write_wheel(work), *arguments, status=1, TMPDIR=work.root)
    assert "that recording may lack programs for nvidia\n" in output


def test_a_skipped_program_does_not_stop_the_others(work, cpu):
    job = sys.executable, "-c", "import pkg; pkg.build('3 -DFOLDER=/home/me/data')"
    output = add(work.declare("targets = ['host']"), write_wheel(work), "--", *job)
    assert "users will get a source build of fill" in output
    assert work.targets(*work.root.glob("out/*")) == ["host"]


def test_a_mention_of_the_patch_is_no_call_and_a_namespace_is_no_package(work, cpu):
    files = {
        "space/__init__.py": "__path__ = __import__('pkgutil').extend_path(__path__, __name__)",
        "space/pkg/__init__.py": PACKAGE["pkg/__init__.py"]
        + "# Call patch_pyopencl() here.",
        "space/pkg/_clkernels/__init__.py": STAND_IN.read_bytes(),
        "space/pkg/tests/test_it.py": "patch_pyopencl()",
    }
    job = sys.executable, "-c", "import space.pkg; space.pkg.build(3)"
    assert "MB to space.pkg," in add(work, write_wheel(work, files=files), "--", *job)
    site = installed(work, *work.root.glob("out/*"))
    use = "from space import pkg; answer(outcome(pkg.build(3).fill))"
    assert site.python(use, package="space.pkg") == ["native", 3]


def test_a_packager_can_add_the_declared_kernels_with_no_code(work, cpu):
    wheel = write_wheel(work)
    add(work.declare(), wheel, "--targets=none")
    assert installed(work, work / "out" / wheel.name).python(LOAD) == ["source", 7]


def test_strict_can_be_turned_off(work):
    require_compiler("nvidia")
    wheel = write_wheel(work)
    only_for_nvidia = FILL.replace("= VALUE;", '= VALUE; asm("membar.gl;");')
    work.declare("targets = ['spirv', 'nvidia:sm_90']", source=only_for_nvidia)
    assert "strict is on" in add(work, wheel, status=1)
    add(work, wheel, CLKERNELS_STRICT=0)
    assert work.targets(f"out/{wheel.name}") == ["nvidia:sm_90"]


def without(name):
    def damage(wheel):
        contents = contents_of(wheel)
        with zipfile.ZipFile(wheel, "w") as archive:
            for path in contents.keys() - {name}:
                archive.writestr(path, contents[path][2])

    return damage


def with_an_edit(wheel):
    without("pkg/data")(wheel)
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("pkg/data", "edited")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda wheel: wheel.write_bytes(wheel.read_bytes()[:200]), "not a zip file"),
        (with_an_edit, "Hash mismatch for file 'pkg/data'"),
        (without("pkg/data"), "it lacks pkg/data"),
        (without("pkg-1.dist-info/RECORD"), "Missing pkg-1.dist-info/RECORD"),
        (lambda wheel: wheel.unlink(), "No such file"),
    ],
)
def test_a_damaged_wheel_is_refused_before_the_command_runs(work, damage, message):
    wheel = write_wheel(work, files={**PACKAGE, "pkg/data": "data"})
    damage(wheel)
    assert message in add(work, wheel, "--", *MUST_NOT_RUN, status=1)
    assert not (work / "ran").exists()


@pytest.mark.parametrize(
    ("names", "arguments", "message"),
    [
        (["a/__init__.py", "b/__init__.py"], [], "choose one with --package: a, b"),
        (["a/__init__.py"], ["--package=b"], "no package b"),
        (["a.py"], [], "has no package"),
        (["a.py", "tests/__init__.py"], [], "no package that its users are sure to import"),
        (["pyopencl/__init__.py"], [], "cannot patch itself"),
        (["a/__init__.py", "a/_clkernels.py"], [], "was not written by clkernels"),
        (["a/__init__.py", "a/__init__.abi3.so"], [], "runs in place of __init__.py"),
        (["a/__init__.py"], ["pkg-1.tar.gz"], "pkg-1.tar.gz is not a wheel"),
        (["a/__init__.py"], ["--into=dist"], "would be overwritten"),
        (["a/__init__.py"], ["dist/pkg-1-py3-none-any.whl"], "two of the wheels"),
        (["a/__init__.py"], ["--targets=nvdia"], "--targets"),
        (["a/__init__.py"], ["--recording=missing"], "missing does not exist"),
    ],
)
def test_bad_input_is_refused_before_the_command_runs(work, names, arguments, message):
    wheel = write_wheel(work, files=dict.fromkeys(names, ""))
    assert message in add(work, wheel, *arguments, "--", *MUST_NOT_RUN, status=1)
    assert not (work / "ran").exists()


@pytest.mark.parametrize(
    ("files", "arguments", "folder"),
    [
        (["space/pkg/__init__.py", "space/pkg/inner/__init__.py"], [], "space/pkg"),
        (["pkg-1.data/purelib/pkg/__init__.py"], [], "pkg-1.data/purelib/pkg"),
        (
            ["a/__init__.py", "b/__init__.py", "b/cl/__init__.py"],
            ["--package=b.cl"],
            "b/cl",
        ),
    ],
)
def test_the_package_is_found(work, files, arguments, folder):
    require_compiler("spirv")
    wheel = write_wheel(work, files=dict.fromkeys(files, ""))
    add(work.declare("targets = ['spirv']"), wheel, *arguments)
    contents = contents_of(work / "out" / wheel.name)
    assert f"{folder}/_clkernels/index.json" in contents
    assert b"patch_pyopencl()" in contents[f"{folder}/__init__.py"][2]
