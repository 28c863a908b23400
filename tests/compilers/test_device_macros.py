import pytest

from setuptools_clkernels.compilers import NotTried
from setuptools_clkernels.compilers.clang.device_macros import Profile, requirements
from setuptools_clkernels.project.programs import SourceProgram
from setuptools_clkernels.runtime.source.includes import Expansion
from setuptools_clkernels.runtime.source.options import parse


def required(condition, options="", knows_vendor=False, before=""):
    text = f"{before}\n#if {condition}\n#endif"
    program = SourceProgram.of("k", [], parse(options)[0], Expansion(text, {}))
    return requirements(program, Profile(300, ["cl_khr_fp64"], knows_vendor))


def test_a_tested_extension_must_agree():
    found = required("defined(cl_khr_fp64) || HALF", "-DHALF=cl_khr_fp16")
    assert found.features == {"cl_khr_fp16": False, "cl_khr_fp64": True}
    assert required("defined M_PI").features == {"cl_khr_fp64": True}


def test_a_pragma_a_comment_or_a_guard_asks_nothing():
    before = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#define __MY_H__"
    assert not any(required("defined __MY_H__ || FAST // __APPLE__", before=before))


@pytest.mark.parametrize(
    ("condition", "versions"),
    [
        ("__OPENCL_VERSION__ >= 200", [200, 210, 220, 300, 310]),
        ("(__OPENCL_VERSION__ < CL_VERSION_1_2)", [120, 200, 210, 220, 300, 310]),
        ("__OPENCL_VERSION__ / 100 == 3", [300]),
        ("__OPENCL_VERSION__ < 100 + 150", [300]),
    ],
)
def test_the_devices_version(condition, versions):
    assert required(condition).opencl_versions == versions


def test_the_default_language_version_is_the_drivers_to_choose():
    assert not any(required("__OPENCL_C_VERSION__ < 120"))
    assert not any(required("__OPENCL_C_VERSION__ >= 200", "-cl-std=CL2.0"))
    with pytest.raises(NotTried, match="add -cl-std"):
        required("__OPENCL_C_VERSION__ >= 200")


@pytest.mark.parametrize(
    "macro", ["__NVPTX__", "__APPLE__", "FP_FAST_FMAF", "POCL_VERSION"]
)
def test_a_vendors_macro_rules_out_spirv_only(macro):
    assert not any(required(f"defined({macro})", knows_vendor=True))
    with pytest.raises(NotTried, match=macro):
        required(f"defined({macro})")


def test_the_compilers_version_rules_out_all():
    with pytest.raises(NotTried, match="__clang_major__"):
        required("__clang_major__ > 7", knows_vendor=True)


@pytest.mark.parametrize("test", ["ifndef __AVX2__", "if !defined(__AVX2__)"])
@pytest.mark.parametrize(
    "body",
    [
        "#define __AVX2__ 0",
        "#define __AVX2__ 1",
        "#define __AVX2__ 1\n#else\n#define WIDE",
        "#define NARROW\n#define __AVX2__ 0",
    ],
)
def test_a_fallback_value_still_asks_the_driver(test, body):
    with pytest.raises(NotTried, match="__AVX2__"):
        required("__AVX2__", before=f"#{test}\n{body}\n#endif")


@pytest.mark.parametrize("test", ["ifndef __MY_H__", "if !defined(__MY_H__)"])
@pytest.mark.parametrize(
    "body",
    [
        "#define __MY_H__\nint f();",
        "#define __MY_H__ 1\nint f();",
        "int f();\n#define __MY_H__",
    ],
)
def test_an_include_guard_is_the_programs_own(test, body):
    assert not any(required("defined __MY_H__", before=f"#{test}\n{body}\n#endif"))


def test_asking_whether_a_macro_is_defined_does_not_read_its_value():
    assert not any(required("defined(WIDE)", before="#define WIDE __AVX2__"))
    with pytest.raises(NotTried, match="__AVX2__"):
        required("defined(WIDE) && WIDE", before="#define WIDE __AVX2__")


def test_a_test_within_if_0_asks_nothing():
    dead = "#if 0\n#ifdef __powerpc__\n#else\n#endif\n"
    assert not any(required("1", before=dead + "#endif"))
    with pytest.raises(NotTried, match="on __AVX2__, which"):
        required("1", before=dead + "#elif __AVX2__\n#endif")
