"""The code for related GPUs shares one object, and comes out of it unchanged."""

import sys

import pytest

from setuptools_clkernels.build import grouping
from setuptools_clkernels.build.store import Code
from setuptools_clkernels.compilers.toolbox import Toolbox
from setuptools_clkernels.runtime.errors import DamagedDataError, RefusedError
from setuptools_clkernels.runtime.store import Artifact, Requirements
from tests.hooks.projects import build, project
from tests.support import require_compiler

TARGETS = ["nvidia:sm_80", "nvidia:sm_86", "nvidia:sm_90", "nvidia:ptx"]
TEXT = "kernel void fill(global float *x) { *x = sin(x[1]) * exp(x[2]); }"


@pytest.fixture
def built(work):
    require_compiler("nvidia")
    work.declare("", "", TEXT).build(",".join(["spirv", *TARGETS]))
    (program,) = work.index().programs()
    return {artifact.target: artifact for artifact in program.artifacts}


def test_each_artifact_reads_as_it_was_compiled(work, built, compiled):
    assert len({built[target].digest for target in TARGETS}) == 1
    assert built["spirv"].offset is None
    for target in TARGETS:
        assert work.index().read_code(built[target]) == compiled(TEXT, target).code


@pytest.mark.parametrize("targets", [["spirv", *TARGETS], TARGETS[:2], TARGETS[1:2]])
def test_a_whole_group_reads_as_its_artifacts_do(work, built, targets):
    index = work.index()
    artifacts = [built[target] for target in targets]
    groups = grouping.stored_groups(artifacts)
    assert len(groups) == len({artifact.digest for artifact in artifacts})
    codes = [code for group in groups for code in grouping.read_group(index, group)]
    assert codes == list(map(index.read_code, artifacts))


def test_verify_names_each_artifact_of_a_damaged_group(work, built):
    (work.index().root / "objects" / built["nvidia:ptx"].digest).write_bytes(b"x")
    output = work.cli("verify", "pkg", status=1)
    for target in TARGETS:
        assert f"{target}: FAILED" in output
    assert "spirv: FAILED" not in output


def test_the_newest_gpu_has_least_to_unpack(built):
    order = sorted(TARGETS, key=lambda target: built[target].offset)
    assert order == ["nvidia:sm_90", "nvidia:sm_86", "nvidia:sm_80", "nvidia:ptx"]


def test_code_from_several_bundles_is_stored_as_if_it_were_built_at_once(work, built):
    for number, targets in enumerate((TARGETS[:2], ["spirv", *TARGETS[2:]])):
        work.cli("build", "--targets", ",".join(targets), "--bundle", f"b/{number}.zip")
    work.declare("bundles = ['b/*.zip']\ntargets = []", "", TEXT).build()
    (program,) = work.index().programs()
    assert program.artifacts == list(built.values())


def test_damage_and_a_python_without_lzma(work, built, monkeypatch):
    artifact = built["nvidia:ptx"]
    with pytest.raises(DamagedDataError, match="lacks the code for nvidia:ptx"):
        work.index().read_code(artifact._replace(size=artifact.size + 1))
    with pytest.raises(DamagedDataError, match="cannot be unpacked"):
        work.index().read_code(artifact._replace(digest=built["spirv"].digest))
    monkeypatch.setitem(sys.modules, "lzma", None)
    with pytest.raises(RefusedError, match="without the module lzma"):
        work.index().read_code(artifact)


def test_a_group_stays_within_its_limit(monkeypatch):
    monkeypatch.setattr(grouping, "_GROUP_BYTES", 250)
    artifacts = [
        Artifact(f"amd:gfx{n}", "native", "", 0, [], Requirements()) for n in range(5)
    ]
    codes = [Code.of(artifact, bytes([n] * 100)) for n, artifact in enumerate(artifacts)]
    with Toolbox() as toolbox:
        (grouped,) = grouping.group_all({"key": codes}, toolbox).values()
    assert [code.artifact.offset for code in grouped] == [0, 100, 0, 100, None]


@pytest.mark.parametrize(
    ("platform", "expected"),
    [("macosx_11_0_arm64", []), ("manylinux_2_28_aarch64", ["nvidia:sm_90", "spirv"])],
)
def test_a_wheel_leaves_out_what_its_platform_cannot_use(work, platform, expected):
    require_compiler("nvidia")
    settings = "targets = ['spirv', 'nvidia:sm_90', 'intel']\nbundles = ['b.zip']\n"
    project(work, settings=f"{settings}strict = true\nplatform-tag = '{platform}'")
    work.cli("build", "--targets", "nvidia:sm_90", "--bundle", "b.zip")
    assert work.targets(build(work, "--wheel")) == expected
