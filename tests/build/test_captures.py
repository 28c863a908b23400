"""Builds from the captures in tests/captured, which a real NVIDIA driver made.

Making captures needs a GPU, and is tested in tests/gpu.
"""

import json
import shutil
import sys
import tarfile
from dataclasses import replace

import pytest

from setuptools_clkernels.project import captures
from tests import devices
from tests.support import ROOT, require_compiler, select

SAMPLES = ROOT / "tests" / "captured"


@pytest.fixture
def project(work):
    """Return a function that sets up the sample project with only the named kernels."""
    require_compiler("nvidia")
    shutil.copytree(SAMPLES, work.root, dirs_exist_ok=True)

    def keeping(*names):
        end_of_head = "kernels.kernels]\n"
        head, _, kernels = (SAMPLES / "pyproject.toml").read_text().partition(end_of_head)
        kept = [line for line in kernels.splitlines() if line.split()[0] in names]
        return work.write({"pyproject.toml": head + end_of_head + "\n".join(kept)})

    return keeping


def file_of(work, name):
    """Return the capture file of the kernel `name`."""
    (file,) = (work / "captures").glob(f"{name}-*")
    return file


def change_capture(work, name, **fields):
    """Change fields of a capture, as if another driver had made it."""
    file = file_of(work, name)
    captures.write(file, replace(captures.read(file), **fields))


def only_artifact(work):
    (program,) = work.index().programs()
    (artifact,) = program.artifacts
    return artifact


def from_driver_by_architecture(work):
    """Tell for each NVIDIA architecture whether its artifact came from the driver."""
    return {
        artifact["target"].removeprefix("nvidia:"): artifact["from_driver"]
        for artifact in work.artifacts()
    }


def test_every_architecture_gets_the_drivers_code_with_only_its_header_changed(project):
    work = project("by_feature")
    output = work.build("nvidia,nvidia:sm_61", CLKERNELS_STRICT=1)
    assert "1 of 1 programs for nvidia used a capture" in output
    assert len(from_driver_by_architecture(work)) == 11
    assert all(from_driver_by_architecture(work).values())
    assert "by the vendor's compiler" in work.cli("inspect", "pkg")
    work.build("nvidia:ptx")
    head, _, body = work.index().read_code(only_artifact(work)).decode().partition(",")
    assert head == ".version 6.3\n.target sm_50"
    assert captures.read(file_of(work, "by_feature")).ptx.endswith(f"sm_90,{body[:-1]}")


def test_a_changed_program_gets_clangs_code_and_a_warning(project):
    work = project("by_feature")
    work.build("nvidia:sm_90")
    assert "lacks no program" in work.cli("capture", "--into", "captures", "--check")
    work.write(
        {"by_feature.cl": (work / "by_feature.cl").read_text().replace("= 1", "= 2")}
    )
    before = sorted((work / "captures").iterdir())
    assert "  by_feature\n" in work.cli(
        "capture", "--into", "captures", "--check", status=1
    )
    assert sorted((work / "captures").iterdir()) == before
    assert "no capture was used for by_feature" in work.build("nvidia:sm_90")
    assert from_driver_by_architecture(work) == {"sm_90": False}
    assert "by clang" in work.cli("inspect", "pkg")
    assert "strict is on" in work.build("nvidia:sm_90", status=1, CLKERNELS_STRICT=1)


def test_clang_is_used_where_ptxas_refuses_the_capture(project):
    work = project("by_feature")
    code = captures.read(file_of(work, "recent")).ptx.replace("recent", "by_feature")
    change_capture(work, "by_feature", code=captures.packed(code))
    output = work.build("nvidia:sm_75,nvidia:sm_80,nvidia:ptx", CLKERNELS_STRICT=1)
    assert (
        "has clang's code for nvidia:ptx, nvidia:sm_75: ptxas refuses the capture" in output
    )
    assert from_driver_by_architecture(work) == {
        "ptx": False,
        "sm_75": False,
        "sm_80": True,
    }


def test_the_ptx_declares_the_version_that_it_needs(project):
    work = project("by_feature")
    hint = '.pragma "used_bytes_mask 7";\n{ .reg .u32 x; .reg .u64 p; ld.global.u32 x, [p]; }\nret;'
    code = captures.read(file_of(work, "by_feature")).ptx.replace("ret;", hint)
    change_capture(work, "by_feature", code=captures.packed(code))
    work.build("nvidia:ptx")
    artifact = only_artifact(work)
    assert (artifact.from_driver, artifact.requires.min_cuda) == (True, [12, 3])
    assert work.index().read_code(artifact).startswith(b".version 8.3\n")


def test_a_program_that_prints_gets_a_cubin(project):
    work = project("says")
    work.build("nvidia:sm_90,nvidia:ptx", CLKERNELS_STRICT=1)
    assert from_driver_by_architecture(work) == {"ptx": True, "sm_90": True}


def test_a_program_that_clang_cannot_compile_gets_an_artifact(project):
    work = project("beyond_clang")
    work.build("nvidia:sm_90", CLKERNELS_STRICT=1)
    assert only_artifact(work).kernels == ["beyond_clang"]
    shutil.rmtree(work / "captures")
    assert "beyond_clang has no artifact" in work.build("nvidia:sm_90")


def test_a_refused_program_gets_no_artifact_and_is_not_captured_again(project):
    work = project("refused", "says")
    work.cli("capture", "--into", "captures", "--check")
    output = work.build("nvidia:ptx", status=0)
    assert "NVIDIA's driver refused it" in output
    assert "Unresolved extern function 'sub_group_reduce_add'" in output
    assert [artifact["name"] for artifact in work.artifacts()] == ["says"]


def test_a_late_define_stays_open_where_it_cannot_change_a_result(project):
    work = project("fill")
    work.cli("capture", "--into", "captures", "--check")
    for target in ("nvidia:sm_90", "nvidia:ptx"):
        assert "needs the late define M" in work.build(target)
        artifact = only_artifact(work)
        assert (artifact.from_driver, artifact.requires.late) == (True, {"1": "int"})
    assert b"bits_1 = 77;" in work.index().code(artifact, [("M", "3"), ("N", "77")])


@pytest.mark.parametrize("has_half", [False, True])
def test_a_tested_feature_must_be_as_on_the_capturing_device(project, has_half):
    work = project("by_feature")
    change_capture(work, "by_feature", macros={"cl_khr_fp16": 1 if has_half else None})
    work.build("nvidia:sm_90")
    artifact = only_artifact(work)
    assert artifact.requires.features == {"cl_khr_fp16": has_half}
    assert artifact.requires.drivers == ()


def test_a_condition_that_no_device_query_answers_needs_the_same_driver(project):
    work = project("by_builtin")
    work.build("nvidia:sm_90", CLKERNELS_STRICT=1)
    capture = captures.read(file_of(work, "by_builtin"))
    features = frozenset(name for name, has in capture.features.items() if has)
    device = devices.H200._replace(driver_version=capture.driver, features=features)
    assert select([only_artifact(work)], device).fitting
    other_driver = device._replace(driver_version="580.65.06")
    assert not select([only_artifact(work)], other_driver).fitting


def test_a_macro_that_the_tested_driver_lacks_needs_the_same_driver(project):
    work = project("by_feature")
    change_capture(work, "by_feature", macros={"__NV_NEW__": 1}, driver="600.1.02")
    work.build("nvidia:sm_90")
    assert only_artifact(work).requires.drivers == ["nvidia 600.1.02"]


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data.rstrip(),
        lambda data: json.dumps(json.loads(data), indent=4, sort_keys=True).encode(),
    ],
    ids=["CRLF", "BOM", "formatted"],
)
def test_a_capture_still_works_after_an_editor_has_reformatted_it(project, save):
    work = project("says")
    file, source = file_of(work, "says"), work / "says.cl"
    file.write_bytes(save(file.read_bytes()))
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    work.build("nvidia:ptx", CLKERNELS_STRICT=1)
    assert from_driver_by_architecture(work) == {"ptx": True}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "is damaged"),
        (lambda data: b"[]", "is damaged"),
        (lambda data: data.replace(b"/Td6", b"/Td7"), "does not match its hash"),
        (lambda data: data.replace(b"NVIDIA", b"Other"), "does not match its hash"),
        (
            lambda data: data.replace(b'"version": 1', b'"version": 2'),
            "has format version 2",
        ),
    ],
)
def test_a_damaged_capture_is_an_error_before_any_tool_runs(project, damage, message):
    work = project("says")
    file = file_of(work, "says")
    file.write_bytes(damage(file.read_bytes()))
    for command in (
        ("build", "-v", "--into", "pkg"),
        ("capture", "--into", "captures", "--check"),
    ):
        output = work.cli(*command, status=1)
        assert file.name in output
        assert message in output
        assert "ptxas" not in output


def test_with_no_gpu_nothing_is_changed(project, cpu):
    work = project("says")
    before = sorted((work / "captures").iterdir())
    for folder in ("captures", "new"):
        assert "needs an NVIDIA GPU" in work.cli("capture", "--into", folder, status=1)
    assert sorted((work / "captures").iterdir()) == before
    assert not (work / "new").exists()


def test_a_wheel_from_the_sdist_has_the_drivers_code(project):
    work = project("says")
    head = "[project]\nname = 'pkg'\nversion = '1'\n[tool.setuptools]\npackages = ['pkg']\n"
    work.write(
        {
            "pyproject.toml": head + (work / "pyproject.toml").read_text(),
            "pkg/__init__.py": "",
        }
    )
    build = sys.executable, "-m", "build", "--no-isolation"
    work.run(*build, CLKERNELS_TARGETS="nvidia:ptx", CLKERNELS_STRICT=1)
    with tarfile.open(next(work.root.glob("dist/*.tar.gz"))) as sdist:
        assert f"pkg-1/captures/{file_of(work, 'says').name}" in sdist.getnames()
    (artifact,) = work.artifacts(next(work.root.glob("dist/*.whl")))
    assert artifact["from_driver"]
