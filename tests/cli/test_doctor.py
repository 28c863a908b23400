"""Tests `clkernels doctor`."""

import json


def test_doctor_says_what_would_load_and_why(work, pocl):
    work.declare().build("spirv,host")
    report = json.loads(work.cli("doctor", "--json", "pkg", PATH=""))
    compilers = {compiler["target"]: compiler for compiler in report["compilers"]}
    assert compilers["spirv"]["version"].startswith("ziglang")
    assert "ocloc is not on PATH" in compilers["intel"]["remedy"]
    (device,) = report["devices"]
    (choice,) = device["programs"]
    assert (choice["format"], choice["target"]) == ("native", "host")
    assert "passed over spirv: the driver takes no SPIR-V" in work.cli("doctor", "pkg")


def test_doctor_says_how_to_get_a_device(work, use_driver):
    use_driver("none")
    assert "pip install pocl-binary-distribution" in work.cli("doctor")
