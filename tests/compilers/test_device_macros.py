"""What an artifact requires of a device, for each way of depending on a macro."""

import re

import pytest

from benchmarks import support
from setuptools_clkernels.compilers.clang.dialects import Environment
from setuptools_clkernels.compilers.errors import NotTried
from setuptools_clkernels.compilers.spirv.dialect import DIALECT
from setuptools_clkernels.runtime.options import parse
from tests import predefined
from tests.support import FILL

TESTED = ["intel ", "rusticl "]
ALWAYS = ("__EMBEDDED_PROFILE__", "__ENDIAN_LITTLE__")


@pytest.fixture
def required(compiled):
    def of(text, options="", target="spirv", value="1"):
        kernel = f"kernel void k(global int *out) {{ *out = {value}; }}"
        found = compiled(f"{text}\n{kernel}", target, options).requires
        features = {name: on for name, on in found.features.items() if name not in ALWAYS}
        return found._replace(features=features, architecture="", min_cuda=(), late={})

    return of


def branch(condition):
    return f"#if {condition}\nint other(void);\n#endif"


def same(found, **fields):
    return {name: value for name, value in found._asdict().items() if value} == fields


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
def test_a_feature_that_changes_the_program_must_agree(required, text, value, features):
    assert same(required(text, value=value), features=features)


@pytest.mark.parametrize("target", ["spirv", "nvidia:ptx", "amd:gfx1100", "intel:tgllp"])
def test_a_test_that_cannot_change_the_program_asks_nothing(required, target):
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
    assert same(required("\n".join(harmless), target=target, value="MAX_WORK_DIM"))


@pytest.mark.parametrize(
    ("condition", "versions"),
    [
        ("__OPENCL_VERSION__ >= 200", [200, 210, 220, 300, 310]),
        ("(__OPENCL_VERSION__ < CL_VERSION_1_2)", [120, 200, 210, 220, 300, 310]),
        ("__OPENCL_VERSION__ / 100 == 3", [300, 310]),
    ],
)
def test_the_devices_version(required, condition, versions):
    assert same(required(branch(condition)), opencl_versions=versions)
    assert same(required("", value="__OPENCL_VERSION__"), opencl_versions=[300])


def test_nvidias_version_follows_the_standard(required):
    text = "#if __OPENCL_VERSION__ != 120\n#error\n#endif"
    assert same(required(text, "-cl-std=CL1.2", "nvidia:ptx"))


@pytest.mark.parametrize(
    "text",
    [
        branch("defined(__APPLE__)"),
        branch("POCL_VERSION > 3"),
        branch("__OPENCL_C_VERSION__ >= 200"),
        "#ifndef __AVX2__\n#define __AVX2__ 0\n#endif\n" + branch("__AVX2__"),
    ],
)
def test_what_an_untested_driver_may_define_rules_that_driver_out(required, text):
    assert same(required(text), drivers=TESTED)


@pytest.mark.parametrize(
    ("text", "value", "name"),
    [
        (branch("defined(__SPIR__)"), "1", "__SPIR__"),
        (branch("__clang_major__ > 20"), "1", "__clang_major__"),
        (branch("__has_builtin(__builtin_elementwise_max)"), "1", "__has_builtin"),
        ("", "sizeof __DATE__", "__DATE__"),
    ],
)
def test_what_the_tested_drivers_differ_on_means_no_artifact(required, text, value, name):
    with pytest.raises(NotTried, match=f"depends on {name}"):
        required(text, value=value)


def test_a_vendors_target_knows_its_own_macros(required):
    text = "#if !__NVPTX__ || defined __CUDA_ARCH__ || defined CLK_FLOAT\n#error\n#endif"
    assert same(required(text, target="nvidia:ptx"))
    assert same(
        required("", target="nvidia:ptx", value="__clang_major__"), drivers=["nvidia 580."]
    )
    text = "#ifdef FP_FAST_FMAF\n#error\n#endif"
    assert same(required(text, target="amd:gfx1100"), drivers=["amd 3649."])


@pytest.mark.parametrize("target", ["spirv", "nvidia:ptx", "amd:gfx1100"])
def test_a_programs_names_and_macros_stay_out_of_our_headers(compiled, target):
    text = """
        __attribute__((overloadable)) int mix(int a, int b, int t) { return a; }
        int ptx_kernel_id(int größe) { return größe; }
        kernel void resampler(global float4 *out) { *out = mix(*out, 2, .5f) + as_float(To); }
    """
    options = (
        "-DT=float -DTo=1 -Dx=1 -Dext_vector_type=2 -Dtypen=3 -Dmemory_order=4 -Dushort=5"
    )
    assert compiled(text, target, options).kernels == ["resampler"]


@pytest.mark.parametrize("target", ["spirv", "amd:gfx1100", "intel:tgllp"])
def test_a_kernel_with_a_name_that_is_not_ascii(compiled, target):
    assert compiled("kernel void größe(global int *o) { *o = 1; }", target).kernels == [
        "größe"
    ]


def test_an_own_overload_joins_the_standard_ones(work, intel):
    own = "__attribute__((overloadable)) int mix(int a, int b, int t) { return 7; }\n"
    value = "defines = { VALUE = 'mix(0.f, 100.f, .5f) + mix(1, 2, 3)' }"
    work.declare("", value, own + FILL).build("spirv")
    for formats in ("spirv", "source"):
        found = work.python(
            "answer(outcome(load_kernel('fill')))", CLKERNELS_FORMATS=formats
        )
        assert found == [formats, 57]


@pytest.mark.parametrize("options", ["", "-cl-std=CL1.2", "-cl-std=CL2.0", "-cl-std=CL3.0"])
def test_no_macro_differs_unnoticed_on_intels_cpu_driver(intel, options):
    answer = support.in_fresh_process(predefined.ask_the_driver, options)
    assert predefined.unnoticed_differences(DIALECT, options, *answer) == []


def test_each_constant_of_the_specification_is_the_drivers(work, intel):
    macros = Environment(DIALECT, parse("-cl-std=CL2.0")[0]).macros
    pattern = (
        r"(CLK|FLT|DBL|M|FP|CL|U?(CHAR|INT|LONG|SHRT)|SCHAR|HUGE)_\w+|MAXFLOAT|INFINITY"
    )
    enqueueing = r"CLK_(NULL|INVALID|DEVICE|ENQUEUE_FAILURE|EVENT|OUT)\w*"
    names = [
        n for n in macros if re.fullmatch(pattern, n) and not re.fullmatch(enqueueing, n)
    ]
    names += [
        "as_int(NAN)",
        "memory_order_seq_cst",
        "memory_scope_device",
        "sizeof(size_t)",
    ]
    body = "".join(f"*out++ = {name}; *out++ = sizeof({name});\n" for name in names)
    source = f"kernel void fill(global double *out) {{\n{body}}}"
    work.declare("", "options = ['-cl-std=CL2.0']", source).build(
        "spirv", CLKERNELS_STRICT=1
    )
    code = f"""
        import pyopencl.array
        kernel = load_kernel("fill")
        out = cl.array.empty(cl.CommandQueue(kernel.context), ({len(names)}, 2), float)
        kernel(out.queue, (1,), None, out.data)
        answer(dict(zip({names}, out.get().tolist())))
    """
    ours, theirs = (work.python(code, CLKERNELS_FORMATS=f) for f in ("spirv", "source"))
    assert len(ours) > 120
    assert ours == theirs


@pytest.mark.parametrize(
    ("target", "builtin"),
    [
        ("nvidia:ptx", "__builtin_amdgcn_sdot4"),
        ("amd:gfx1100", "__nvvm_read_ptx_sreg_tid_x"),
        ("spirv", "__builtin_amdgcn_sdot4"),
    ],
)
def test_another_vendors_builtin_is_absent(compiled, target, builtin):
    text = f"#if defined(__has_builtin) && __has_builtin({builtin})\n#error\n#endif\n"
    assert compiled(text + "kernel void k() {}", target).kernels == ["k"]
