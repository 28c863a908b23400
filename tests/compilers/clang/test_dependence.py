"""Tests the requirements that an artifact gets when its program uses predefined macros."""

import pytest

from setuptools_clkernels.compilers.errors import NotTried

TESTED_DRIVERS = ["intel ", "rusticl "]
ALWAYS_REQUIRED = ("__EMBEDDED_PROFILE__", "__ENDIAN_LITTLE__")


@pytest.fixture
def required(compiled):
    """A function that compiles a text, and returns the requirements that its macros cause.

    The text is followed by a kernel that stores `value`. Empty requirements are left out.
    """

    def requirements_of(text, options="", target="spirv", value="1"):
        kernel = f"kernel void k(global int *out) {{ *out = {value}; }}"
        found = compiled(f"{text}\n{kernel}", target, options).requires
        features = dict(found.features)
        for name in ALWAYS_REQUIRED:
            features.pop(name, None)
        found = found._replace(features=features, architecture="", min_cuda=(), late={})
        return {name: field for name, field in found._asdict().items() if field}

    return requirements_of


def branch(condition):
    """Return an `#if` block whose condition changes the program."""
    return f"#if {condition}\nint other(void);\n#endif"


@pytest.mark.parametrize(
    ("text", "value", "features"),
    [
        (branch("defined(cl_khr_fp64)"), "1", {"cl_khr_fp64": True}),
        (branch("defined cl_khr_fp64 || defined __SPIR__"), "1", {"cl_khr_fp64": True}),
        ("#define HAS(x) cl_khr_##x\n" + branch("HAS(fp16)"), "1", {"cl_khr_fp16": False}),
        (
            "#ifndef HALF_MAX\n#define HALF_MAX 3\n#endif",
            "HALF_MAX",
            {"cl_khr_fp16": False},
        ),
        (
            "#ifdef cl_khr_fp16\n#define A\n#endif\n"
            "#ifdef A\n#define B 1\n#else\n#define B 2\n#endif",
            "B",
            {"cl_khr_fp16": False},
        ),
        (
            "#define JOIN(a, b) a##b\n#ifndef cl_khr_fp16\n#define N4 1\n#endif",
            "JOIN(N, 4)",
            {"cl_khr_fp16": False},
        ),
    ],
)
def test_a_feature_that_changes_the_program_is_a_requirement(
    required, text, value, features
):
    assert required(text, value=value) == {"features": features}


@pytest.mark.parametrize("target", ["spirv", "nvidia:ptx", "amd:gfx1100", "intel:tgllp"])
def test_a_condition_that_cannot_change_the_program_requires_nothing(required, target):
    harmless = [
        "#if !defined(__has_builtin)\n#define __has_builtin(x) 0\n#endif",
        "#if __has_builtin(__builtin_unheard_of)\n#define UNUSED 1\n#endif",
        "#ifndef __MY_H__\n#define __MY_H__\nint f(); // __APPLE__\n#endif",
        "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif",
        "#if 0\n#ifdef __SPIR__\nint g();\n#endif\n#endif",
        "#define WIDE __clang_minor__\n" + branch("defined(WIDE)"),
        "#define MAX_WORK_DIM 3",
        branch("defined(MY_OPTION) && __clang_minor__ > 1"),
        branch("__OPENCL_C_VERSION__ < 100 || __OPENCL_VERSION__ < 100"),
        branch("__has_builtin(__builtin_expect) && __has_attribute(aligned)"),
        *(
            f"#ifndef {name}\n#define {name} 1\n#endif"
            for name in ("HALF_MIN", "__SPIR__", "M_E_H")
        ),
    ]
    assert required("\n".join(harmless), target=target, value="MAX_WORK_DIM") == {}


@pytest.mark.parametrize(
    ("condition", "versions"),
    [
        ("__OPENCL_VERSION__ >= 200", [200, 210, 220, 300, 310]),
        ("(__OPENCL_VERSION__ < CL_VERSION_1_2)", [120, 200, 210, 220, 300, 310]),
        ("__OPENCL_VERSION__ / 100 == 3", [300, 310]),
    ],
)
def test_a_condition_on_the_version_allows_the_versions_with_the_same_result(
    required, condition, versions
):
    assert required(branch(condition)) == {"opencl_versions": versions}
    assert required("", value="__OPENCL_VERSION__") == {"opencl_versions": [300]}


def test_nvidias_version_macro_follows_cl_std(required):
    text = "#if __OPENCL_VERSION__ != 120\n#error\n#endif"
    assert required(text, "-cl-std=CL1.2", "nvidia:ptx") == {}


@pytest.mark.parametrize(
    "text",
    [
        branch("defined(__APPLE__)"),
        branch("POCL_VERSION > 3"),
        branch("__OPENCL_C_VERSION__ >= 200"),
        "#ifndef __AVX2__\n#define __AVX2__ 0\n#endif\n" + branch("__AVX2__"),
    ],
)
def test_a_macro_that_untested_drivers_may_define_requires_a_tested_driver(required, text):
    assert required(text) == {"drivers": TESTED_DRIVERS}


@pytest.mark.parametrize(
    ("text", "value", "name"),
    [
        (branch("defined(__SPIR__)"), "1", "__SPIR__"),
        (branch("__clang_major__ > 20"), "1", "__clang_major__"),
        (branch("__has_builtin(__builtin_elementwise_max)"), "1", "__has_builtin"),
        ("", "sizeof __DATE__", "__DATE__"),
    ],
)
def test_a_macro_that_differs_between_tested_drivers_gives_no_artifact(
    required, text, value, name
):
    with pytest.raises(NotTried, match=f"depends on {name}"):
        required(text, value=value)


def test_a_vendors_target_knows_its_own_macros(required):
    text = "#if !__NVPTX__ || defined __CUDA_ARCH__ || defined CLK_FLOAT\n#error\n#endif"
    assert required(text, target="nvidia:ptx") == {}
    found = required("", target="nvidia:ptx", value="__clang_major__")
    assert found == {"drivers": ["nvidia 580."]}
    text = "#ifdef FP_FAST_FMAF\n#error\n#endif"
    assert required(text, target="amd:gfx1100") == {"drivers": ["amd 3649."]}
