import shutil
import zipfile

import pytest

from setuptools_clkernels.build.store import pack
from setuptools_clkernels.runtime import limits
from setuptools_clkernels.runtime.errors import DamagedDataError
from setuptools_clkernels.runtime.store.index import unpack
from tests.support import FILL, ROOT, require_compiler

BUNDLES = "bundles = ['b/*.zip']\ntargets = []"
MATRIX = "matrix = { VALUE = [1, 2, 3] }"


def test_shards_and_machines_merge_by_content(work, pocl):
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
        ("objects/" + "0" * 32, limits.OBJECT_BYTES + 1, "unpacks past the limit"),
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


def test_an_artifact_that_unpacks_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "OBJECT_BYTES", 100)
    assert unpack(pack(bytes(100)), "small") == bytes(100)
    with pytest.raises(DamagedDataError, match="past the limit"):
        unpack(pack(bytes(101)), "large")


def test_stored_files_of_format_1_still_serve(work, intel):
    """tests/formats is never rewritten: a new format version adds files there."""
    shutil.copytree(ROOT / "tests/formats", work.root, dirs_exist_ok=True)
    toml = "[tool.clkernels]\nrecordings = ['recording-1']\nbundles = ['bundle-1.zip']"
    work.write({"pyproject.toml": toml, "in/h.h": "#pragma once\n#define VALUE (N + 1)\n"})
    assert "0 compiled, 0 cached, 1 from bundles" in work.build("spirv", CLKERNELS_STRICT=1)
    text = "#include <h.h>\n" + FILL
    code = f"answer(outcome(Program(default_context(), {text!r}).build('-Iin -DN=4').fill))"
    assert work.python(code, CLKERNELS_FORMATS="spirv") == ["spirv", 5]
