"""A driver's environment variables are part of its identity."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from setuptools_clkernels.runtime.variables import variables_of
from tests.support import FILL, ROOT, everything_in, needs_the_drivers_world

LOAD = "answer(outcome(load_kernel('fill')))"
IS_NAN = """
kernel void fill(global int *out) {
    global float *real = (global float *)out;
    real[get_global_id(0)] = as_float(0x7FC00000 + (int)get_global_id(0));
    barrier(CLK_GLOBAL_MEM_FENCE);
    float x = real[3 - get_global_id(0)];
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[get_global_id(0)] = x != x;
}
"""
FAST = {"CL_CONFIG_USE_FAST_RELAXED_MATH": "true"}


def doctors_format(work, **variables):
    (device,) = json.loads(work.cli("doctor", "--json", "pkg", **variables))["devices"]
    return device["programs"][0]["format"]


@pytest.mark.parametrize(
    ("name", "fast", "exact"),
    [
        ("CL_CONFIG_USE_FAST_RELAXED_MATH", "true", "false"),
        ("OPENCL_PROGRAM_COMPILE_OPTIONS", "-cl-fast-relaxed-math", "-w"),
    ],
)
def test_host_code_serves_only_under_the_values_that_made_it(
    work, intel, name, fast, exact
):
    work.declare("", "", IS_NAN).install("host", **{name: fast})
    assert work.python(LOAD, **{name: fast}) == ["native", 0]
    assert work.python(LOAD) == ["source", 1]
    assert work.python(LOAD, **{name: exact}) == ["source", 1]
    work.install("host")  # the build's cache holds the other code
    assert work.python(LOAD) == ["native", 1]


def test_so_does_warmed_code_and_doctor_agrees(work, intel, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(work / "cache"))
    work.declare("", "", IS_NAN).install("")
    work.run(sys.executable, "-m", "pkg._clkernels", "warm", **FAST)
    assert [work.python(LOAD, **FAST), work.python(LOAD)] == [["cache", 0], ["source", 1]]
    assert [doctors_format(work, **FAST), doctors_format(work)] == ["cache", "source"]


def test_offline_code_serves_only_where_none_is_set(work, spirv):
    work.declare().install("spirv", **FAST)
    uncached = {"PYOPENCL_NO_CACHE": 1}
    assert work.python(LOAD, **uncached, POCL_WORK_GROUP_METHOD="cbs") == ["spirv", 7]
    reasons = work.python("answer(str(origin(load_kernel('fill'))))", **uncached, **FAST)
    assert reasons.startswith(
        "source\n  passed over spirv: CL_CONFIG_USE_FAST_RELAXED_MATH"
    )


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"POCL_WORK_GROUP_METHOD": "cbs"}, "source"),
        ({"POCL_EXTRA_BUILD_FLAGS": "-DOTHER"}, "source"),
        ({"POCL_OF_A_LATER_RELEASE": "1"}, "source"),
        ({"PYOPENCL_BUILD_OPTIONS": "-cl-mad-enable"}, "source"),
        ({"PYOPENCL_BUILD_OPTIONS": "-DUNREAD"}, "source"),
        ({"POCL_VERSION": "6.0", "POCL_ROOT": "/opt/pocl", "NEO_URL": "x"}, "native"),
        ({"POCL_AFFINITY": "1", "POCL_MAX_PTHREAD_COUNT": "1", "IGC_Other": "1"}, "native"),
    ],
    ids=str,
)
def test_the_loader_and_doctor_go_by_the_drivers_prefix(work, pocl, variables, expected):
    work.declare().install("host")
    assert work.python(LOAD, **variables) == [expected, 7]
    assert doctors_format(work, **variables) == expected


def test_doctor_follows_added_options_to_another_variant_or_a_late_value(work, spirv):
    kernel = "matrix = { VALUE = [7, 8] }\ndefines = { N = 1 }\nlate-defines = ['N']"
    work.declare("", kernel, FILL.replace("VALUE", "VALUE + N")).install("spirv")
    variables = {"PYOPENCL_BUILD_OPTIONS": "-DVALUE=8 -DN=20", "PYOPENCL_NO_CACHE": 1}
    assert work.python(LOAD, **variables) == ["spirv", 28]
    assert doctors_format(work, **variables) == "spirv"


@needs_the_drivers_world
def test_a_variable_that_adds_headers_means_source(work, pocl, tmp_path):
    (tmp_path / "site.h").write_text("")
    source = f'#if __has_include("site.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n{FILL}'
    flags = {"POCL_EXTRA_BUILD_FLAGS": f"-I{tmp_path}"}
    work.declare("", "", source).install("host", **flags)
    code = "answer(outcome(Program(default_context(), open('cl/fill.cl').read()).build().fill))"
    assert work.python(code, **flags) == ["source", 2]


def test_of_nvidias_variables_only_those_of_its_opencl_count(monkeypatch):
    monkeypatch.setenv("NVCL_DISABLE_PIC", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert variables_of("nvidia", is_gpu=True) == (("NVCL_DISABLE_PIC", "1"),)


def test_a_variables_value_stays_out_of_the_wheel(work, pocl):
    flags = {"POCL_EXTRA_BUILD_FLAGS": "-DDUMP=/home/someone/private"}
    work.declare().install("host", **flags)
    (program,) = work.index().programs()
    assert b"someone" not in json.dumps(program).encode()
    assert b"POCL_EXTRA_BUILD_FLAGS" in everything_in(work / "pkg/_clkernels/objects")
    assert work.python(LOAD, **flags) == ["native", 7]


def test_code_of_an_earlier_release_counts_as_made_with_none(work, spirv):
    with zipfile.ZipFile(ROOT / "tests/formats/wheel-2.zip") as wheel:
        wheel.extractall(work / "earlier")
    shutil.move(work / "earlier/pkg", work / "pkg")
    assert [doctors_format(work), doctors_format(work, **FAST)] == ["spirv", "source"]


def test_variables_of_other_software_are_not_noticed(work, intel):
    others = {"NEO_PASSWORD": "hunter2", "NEO_URL": "bolt://db", "IGC_VERSION": "2.1"}
    work.declare().install("host", **others)
    assert b"NEO_" not in everything_in(work / "pkg/_clkernels/objects")
    assert work.python(LOAD) == work.python(LOAD, **others) == ["native", 7]


def test_intels_two_drivers_have_their_own_variables(monkeypatch):
    monkeypatch.setenv("CL_CONFIG_USE_VECTORIZER", "false")
    monkeypatch.setenv("IGC_UNROLL", "1")
    assert variables_of("intel", is_gpu=True) == (("IGC_UNROLL", "1"),)
    assert variables_of("intel", is_gpu=False) == (("CL_CONFIG_USE_VECTORIZER", "false"),)


@pytest.fixture
def own_intel(work, intel, monkeypatch):
    """The folder of a copy of Intel's CPU driver, whose cl.cfg a test may change."""
    vendors = Path(os.environ["OCL_ICD_VENDORS"])
    library = Path(next(vendors.glob("*.icd")).read_text().strip())
    folder = work.root.parent / "driver"
    folder.mkdir()
    for file in library.parent.iterdir():
        if file.name.startswith("libintelocl"):
            shutil.copy(file, folder)  # the driver looks beside its real file
        elif file.name != "cl.cfg":
            (folder / file.name).symlink_to(file)
    (folder / "vendors").mkdir()
    (folder / "vendors/intel.icd").write_text(str(folder / library.name))
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{folder}/vendors/")
    return folder


@pytest.mark.skipif(sys.platform != "linux", reason="copies the driver's Linux files")
def test_intels_configuration_file_counts_as_variables_do(work, own_intel):
    file = own_intel / "cl.cfg"
    file.write_text("# tuned\nCL_CONFIG_USE_FAST_RELAXED_MATH = True\n")
    work.declare("", "", IS_NAN).install("host")
    assert work.python(LOAD) == ["native", 0]
    file.unlink()
    assert work.python(LOAD, PYOPENCL_NO_CACHE=1) == ["source", 1]


def test_so_does_one_in_the_working_folder(work, intel):
    work.declare("", "", IS_NAN).install("host")
    assert work.python(LOAD) == ["native", 1]
    work.write({"cl.cfg": "CL_CONFIG_USE_FAST_RELAXED_MATH = True\n"})
    assert work.python(LOAD, PYOPENCL_NO_CACHE=1) == ["source", 0]
