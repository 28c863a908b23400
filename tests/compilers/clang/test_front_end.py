"""The front end must accept and refuse the same programs as the driver.

Refusing matters too: a package may try a build only to see whether the driver accepts it.
"""

import pytest

from setuptools_clkernels.compilers.errors import CompileError
from tests.support import require_compiler

ALL = "spirv amd nvidia"
# Each key is a kernel's body or a whole program. Its value has the targets that refuse it.
TEXTS = {
    "const x = 1; *out = x;": "spirv amd",
    "int x = out; *out = x;": "spirv amd",
    "global float *real = out; *real = 1;": "spirv",
    "int none[0]; *out = 1;": "spirv",
    "int f(void) { return; } kernel void k(global int *out) { *out = f(); }": ALL,
    "void f(void) { return 1; } kernel void k(global int *out) { f(); }": ALL,
    "goto end; end: int x = 1; *out = x;": ALL,
    "enum E : int {A}; *out = A;": "nvidia",
    r"*out = '\x{41}';": "nvidia",
    "*out = 0o17;": ALL,
    "int a[3]; *out = _Countof(a);": ALL,
    "int a[2] = {}; global uint *same = out; *same = a[1] + 0b11;": "",
}


def as_program(text):
    """Wrap a kernel's body in a kernel. A whole program is returned unchanged."""
    return text if "kernel" in text else f"kernel void k(global int *out) {{ {text} }}"


@pytest.mark.parametrize("target", ["spirv", "amd:gfx1100", "nvidia:sm_90"])
@pytest.mark.parametrize(("text", "refusing"), TEXTS.items())
def test_a_target_refuses_what_its_driver_refuses(compiled, target, text, refusing):
    require_compiler(target)
    if target.partition(":")[0] in refusing:
        with pytest.raises(CompileError):
            compiled(as_program(text), target)
    else:
        assert compiled(as_program(text), target).kernels == ["k"]


def test_many_warnings_do_not_hide_the_error(compiled):
    with pytest.raises(CompileError, match=r"\A.*undeclared identifier 'mistake'"):
        compiled(as_program("*out == 1;" * 30 + "mistake;"), "spirv")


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
    text = "kernel void größe(global int *o) { *o = 1; }"
    assert compiled(text, target).kernels == ["größe"]
