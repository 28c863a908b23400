"""`coverage` and `doctor` tell what the loader really does."""

import json
import sys

import pytest

from tests.support import FILL

pytestmark = pytest.mark.usefixtures("intel")


def job(defines):
    code = f"import pkg._clkernels as k; k.load_kernel('fill', defines={defines})"
    return "--", sys.executable, "-c", code


@pytest.mark.parametrize(
    ("formats", "expected"), [("spirv,source", "source"), ("native,source", "native")]
)
def test_all_follow_the_allowed_formats(work, monkeypatch, formats, expected):
    work.declare().install("host")
    monkeypatch.setenv("CLKERNELS_FORMATS", formats)
    assert work.python("answer(origin(load_kernel('fill')).format)") == expected
    (device,) = json.loads(work.cli("doctor", "--json", "pkg"))["devices"]
    assert device["programs"][0]["format"] == expected
    assert ("100%" in work.cli("coverage", "pkg", *job({}))) == (expected == "native")


def test_a_late_value_that_warmed_code_lacks_is_named(work, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(work / "cache"))
    source = FILL.replace("VALUE", "WIDTH")
    work.declare("late-defines = ['WIDTH']", "defines = { WIDTH = 1 }", source).install("")
    work.run(sys.executable, "-m", "pkg._clkernels", "warm")
    assert "100%" in work.cli("coverage", "pkg", *job({}))
    output = work.cli("coverage", "pkg", *job({"WIDTH": 2}))
    assert "100%" not in output
    assert "WIDTH" in output
    assert "add host" not in output.replace("`", "").lower()
