"""Tests `clkernels inspect`."""

from tests.support import require_compiler


def test_inspect_lists_artifacts_and_rejects_other_files(work):
    work.declare("", "matrix = { VALUE = [1, 2] }").build("spirv")
    first, second = work.artifacts()
    assert first.pop("size") > 100
    assert first == {
        "name": "fill",
        "defines": {"VALUE": "1"},
        "target": "spirv",
        "format": "spirv",
        "from_driver": False,
    }
    assert second["defines"] == {"VALUE": "2"}
    assert work.cli("inspect", "pkg").startswith("fill (VALUE=1)\n  spirv ")
    assert "is not a wheel" in work.cli("inspect", "cl/fill.cl", status=1)
    assert "json has no prebuilt programs" in work.cli("inspect", "json", status=1)
    assert "neither a file" in work.cli("inspect", "pkg", "nothing", status=1)
    assert work.cli("inspect", "pkg", "pkg").count("fill (VALUE=1)") == 2


def test_the_columns_make_room_for_the_longest_target(work):
    require_compiler("amd")
    work.declare().build("spirv,amd:gfx10-3-generic")
    _, short, long, *_ = work.cli("inspect", "pkg").splitlines()
    assert long.split()[:2] == ["amd:gfx10-3-generic", "native"]
    assert short.rindex("spirv") == long.index("native")
