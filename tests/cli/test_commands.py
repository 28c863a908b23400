import json
import sys

from setuptools_clkernels.inspection.verification import difference
from tests.support import FILL, PRELUDE


def test_inspect(work):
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


def test_doctor_says_what_would_load_and_why(work, pocl):
    work.declare().build("spirv,host")
    report = json.loads(work.cli("doctor", "--json", "pkg", PATH=""))
    compilers = {compiler["target"]: compiler for compiler in report["compilers"]}
    assert compilers["spirv"]["version"].startswith("ziglang")
    assert "intel-ocloc" in compilers["intel"]["remedy"]
    ((choice,),) = (device["programs"] for device in report["devices"])
    assert (choice["format"], choice["target"]) == ("native", "host")
    assert "passed over spirv: the driver takes no SPIR-V" in work.cli("doctor", "pkg")


def test_doctor_without_a_device(work, use_driver):
    use_driver("none")
    assert "pip install pocl-binary-distribution" in work.cli("doctor")


def test_verify_passes_sound_artifacts(work, intel):
    attribute = "__attribute__((reqd_work_group_size(4, 1, 1))) "
    work.declare(source=attribute + FILL).build("spirv,host")
    assert "2 artifacts match a source build, 0 findings" in work.cli("verify", "pkg")


def test_verify_says_when_nothing_fits(work, pocl):
    work.declare().build("spirv")
    assert "No artifact fits a device here" in work.cli("verify", "pkg")


def test_verify_finds_the_code_of_another_program(work, pocl):
    work.declare(source="kernel void fill(int a, int b) {}").build("host")
    other = work.index().read(next(work.index().programs()).artifacts[0].digest)
    work.declare().build("host")
    work.forge(lambda artifact, code: (artifact, other))
    assert "fill has argument count 2, and source has 1" in work.cli(
        "verify", "pkg", status=1
    )


def test_verify_survives_a_crash_and_a_hang(work, pocl):
    work.declare().build("host")
    assert "timed out" in work.cli("verify", "pkg", "--timeout", 0.01, status=1)
    # PoCL trusts the lengths in its binaries.
    work.forge(lambda artifact, code: (artifact, code[:60] + b"\x7f" * 400))
    assert "the driver crashed" in work.cli("verify", "pkg", status=1)


def test_verify_compares_names_and_attributes():
    source = {"k": {"attributes": "vec_type_hint(int)"}}
    assert "has the kernels ['j']" in difference({"j": {}}, source)
    assert "attributes" in difference({"k": {"attributes": "vec_type_hint(char)"}}, source)


def test_the_pytest_plugin_runs_once_for_each_format(work, intel):
    work.declare().build("spirv,host")
    test = f"""{PRELUDE}
from pkg._clkernels import load_kernel, origin
def test_it():
    assert outcome(load_kernel("fill")) in (["native", 7], ["source", 7])
"""
    work.write({"test_it.py": test})
    pytest = sys.executable, "-m", "pytest", "-q"
    assert "clkernels" not in work.run(*pytest)
    output = work.run(*pytest, "--clkernels=pkg", status=1)
    assert "clkernels: native passed, spirv FAILED, source passed" in output
    assert "clkernels: native: 1 of 1 programs prebuilt (100%)" in output
    assert "has no prebuilt programs" in work.run(*pytest, "--clkernels=json", status=4)
    work.write({"test_it.py": "def test_it(): pass"})
    assert "spirv NOT TESTED" in work.run(*pytest, "--clkernels=pkg", status=5)
