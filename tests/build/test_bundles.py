import json
import shutil
import zipfile

import pytest

from setuptools_clkernels.build.other_releases import AnyIndex, is_faulty
from setuptools_clkernels.build.store import compress, zipped
from setuptools_clkernels.runtime import store
from setuptools_clkernels.runtime.digests import digest, encode
from setuptools_clkernels.runtime.errors import DamagedDataError
from setuptools_clkernels.runtime.store import (
    FORMAT_VERSION,
    OBJECT_BYTES,
    Artifact,
    Requirements,
)
from tests.support import FILL, ROOT, require_compiler

BUNDLES = "bundles = ['b/*.zip']\ntargets = []"
MATRIX = "matrix = { VALUE = [1, 2, 3] }"


def test_shards_and_machines_merge_by_content(work, cpu):
    work.declare(BUNDLES, MATRIX)
    for shard in ("1/2", "2/2"):
        work.cli(
            "build",
            "--targets",
            "spirv",
            "--shard",
            shard,
            "--bundle",
            f"b/{shard[0]}.zip",
        )
    work.cli("build", "--targets", "host", "--bundle", "b/host.zip")
    assert work.targets("b/2.zip") == ["spirv"]
    assert "0 compiled, 0 cached, 6 from bundles" in work.build(
        "spirv,host", CLKERNELS_STRICT=1
    )
    assert work.python("answer(outcome(load_kernel('fill')))") == ["native", 1]


def test_a_bundle_stands_in_for_a_missing_tool(work):
    require_compiler("intel")
    work.declare(BUNDLES).cli("build", "--targets", "intel:tgllp", "--bundle", "b/a.zip")
    work.build("intel", PATH="", CLKERNELS_STRICT=1)
    assert work.targets() == ["intel:tgllp"]


@pytest.mark.parametrize(
    "change", [{"source": FILL + "// changed"}, {"kernel": "defines = { VALUE = 8 }"}]
)
def test_a_bundle_of_other_sources_or_options_is_reported(work, change):
    work.declare(BUNDLES).cli("build", "--targets", "spirv", "--bundle", "b/old.zip")
    output = work.declare(BUNDLES, **change).build()
    assert "old.zip was made from other sources or options for fill" in output
    assert work.targets() == []


def test_a_pattern_that_matches_nothing_is_reported(work):
    assert "no bundle matches 'b/*.zip'" in work.declare(BUNDLES).build()


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [
        ("../escaped", 1, "foreign entry '../escaped'"),
        ("objects/" + "0" * 32, OBJECT_BYTES + 1, "unpacks past the limit"),
    ],
)
def test_a_bundle_with_a_bad_entry_is_not_used(work, name, size, expected):
    work.declare(BUNDLES).cli("build", "--targets", "spirv", "--bundle", "b/a.zip")
    with zipfile.ZipFile(
        work / "b/a.zip", "a", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr(name, bytes(size))
    assert expected in work.build()
    assert work.targets() == []
    assert not list(work.root.parent.rglob("escaped"))


def test_an_artifact_that_unpacks_past_the_limit(work, monkeypatch):
    monkeypatch.setattr(store, "OBJECT_BYTES", 100)
    small, large = objects = compress(bytes(100)), compress(bytes(101))
    work.write({f"objects/{digest(packed)}": packed for packed in objects})
    work.write(
        {"index.json": '{"version": 2, "kernels": {}, "programs": {}, "project": null}'}
    )
    assert AnyIndex(work.root).read(digest(small)) == bytes(100)
    with pytest.raises(DamagedDataError, match="past the limit"):
        AnyIndex(work.root).read(digest(large))


@pytest.fixture
def samples(work):
    """tests/formats is never rewritten: a new format version adds files there."""
    shutil.copytree(ROOT / "tests/formats", work.root, dirs_exist_ok=True)
    toml = "[tool.clkernels]\nrecordings = ['recording-1']\nbundles = ['bundle-1.zip']"
    return work.write(
        {"pyproject.toml": toml, "in/h.h": "#pragma once\n#define VALUE (N + 1)\n"}
    )


FIND = f"""
    text = {"#include <h.h>" + chr(10) + FILL!r}
    answer(outcome(Program(default_context(), text).build("-Iin -DN=4").fill))
"""


def test_faulty_code_of_an_earlier_release_is_compiled_again(samples, intel):
    assert samples.targets("bundle-1.zip") == ["spirv"]
    output = samples.build("spirv", CLKERNELS_STRICT=1)
    assert (
        "from release 0.1.0, which is known to be faulty, so that was compiled again"
        in output
    )
    assert samples.python(FIND, CLKERNELS_FORMATS="spirv") == ["spirv", 5]
    assert "so that was left out" in samples.build("host")
    assert samples.targets() == ["host"]


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_an_earlier_wheel_opens_whole_and_still_runs(samples, intel, version):
    wheel = samples / f"wheel-{version}.zip"
    listed = [(found["name"][:4], found["target"]) for found in samples.artifacts(wheel)]
    assert listed == [(name, "spirv") for name in ("fill", "nine")]
    output = samples.cli("verify", wheel, status=1)
    assert output.count("known to be faulty") == 2
    assert samples.python(FIND, PYTHONPATH=wheel, CLKERNELS_FORMATS="spirv") == ["spirv", 5]


def test_a_recording_and_a_bundle_of_version_2_serve_late_defines(samples, intel):
    toml = "[tool.clkernels]\nrecordings = ['recording-2']\nbundles = ['bundle-2.zip']"
    work = samples.write({"pyproject.toml": toml + "\nlate-defines = ['N']"})
    output = work.build("spirv", CLKERNELS_STRICT=1)
    assert "from release 0.2.0, which is known to be faulty, so that was compiled" in output
    assert work.python(FIND, CLKERNELS_FORMATS="spirv") == ["spirv", 5]


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_bundle_of_each_release_opens_whole(samples, version):
    bundle = samples / f"bundle-{version}.zip"
    with zipfile.ZipFile(bundle) as archive:
        index = AnyIndex(zipfile.Path(archive))
        programs = list(index.programs())
        assert programs
        for program in programs:
            assert "kernel void" in index.read_text(program.text)
            assert all(index.read_code(artifact) for artifact in program.artifacts)
    assert "spirv" in samples.targets(bundle)


@pytest.mark.parametrize(("release", "expected"), [("3.1+debian", False), ("7.1", True)])
def test_code_of_release_0_4_for_a_recent_pocl_is_faulty(release, expected):
    identity = {"platform version": f"OpenCL 3.0 PoCL {release}  Linux, Release, LLVM 19"}
    artifact = Artifact("host", "native", "", 0, (), Requirements(identity=identity))
    assert is_faulty(artifact._replace(producer="0.4.0")) == expected


def test_of_release_0_4_only_the_faulty_kinds_of_code_are_dropped(samples):
    toml = """
        [tool.clkernels]
        recordings = ['recording-3']
        bundles = ['bundle-4.zip']
        late-defines = ['N']
        targets = []
        kernels.nine = 'nine.cl'
    """
    nine = "kernel void nine(global int *out) { out[get_global_id(0)] = 9; }"
    assert set(samples.targets("bundle-4.zip")) == {
        "spirv",
        "nvidia:sm_90",
        "nvidia:sm_120",
    }
    output = samples.write({"pyproject.toml": toml, "nine.cl": nine}).build()
    assert "for nvidia:sm_120, spirv from release 0.4.0, which is known to be" in output
    assert samples.targets() == ["nvidia:sm_90"]


def rewritten_bundle(work, change, version):
    """Make a bundle of what `pkg` holds, with `change` made to the JSON of each artifact."""
    index = work.index()
    files = {
        f"objects/{file.name}": file.read_bytes() for file in index.root.glob("objects/*")
    }
    name = work.program_object()
    fields = json.loads(index.read(name))
    data = compress(encode({**fields, "artifacts": list(map(change, fields["artifacts"]))}))
    files[f"objects/{digest(data)}"] = data
    listing = encode({**index.fields, "version": version, "kernels": {}, "checkout": None})
    files["index.json"] = listing.replace(name.encode(), digest(data).encode())
    work.write({"b/a.zip": zipped(files)})


def test_host_code_of_release_0_3_is_compiled_again(work, cpu):
    """That release did not note the driver's variables under which it was made."""
    work.declare(BUNDLES).build("host")
    rewritten_bundle(
        work, lambda artifact: {**artifact, "producer": "0.3.0"}, FORMAT_VERSION
    )
    output = work.build("host", CLKERNELS_STRICT=1)
    assert "code for host from release 0.3.0, which is known to be faulty" in output
    assert "0 from bundles" in output


def test_a_later_release_may_add_requirements_but_not_change_the_version(work, cpu):
    def add(artifact):
        more = {"lanes": 16} if artifact["target"] == "spirv" else {}
        return {**artifact, "remark": "new", "requires": {**artifact["requires"], **more}}

    work.declare(BUNDLES).build("host,spirv")
    rewritten_bundle(work, add, FORMAT_VERSION)
    assert work.targets("b/a.zip") == ["host", "spirv"]
    assert "the requirement 'lanes', which this release does not know" in work.build()
    assert work.targets() == ["host"]
    rewritten_bundle(work, add, FORMAT_VERSION + 1)
    assert f"has format version {FORMAT_VERSION + 1}" in work.build()
