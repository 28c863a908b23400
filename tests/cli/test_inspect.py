"""Tests `clkernels inspect`."""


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
