"""A text that a driver refuses gets no artifact, since a package may probe by building."""

import pytest

from setuptools_clkernels.compilers.errors import CompileError
from tests.support import require_compiler

ALL = "spirv amd nvidia"
# The body of a kernel or a whole text, and the targets whose drivers refuse it.
TEXTS = {
    "const x = 1; *out = x;": "spirv amd",
    "int x = out; *out = x;": "spirv amd",
    "global float *real = out; *real = 1;": "spirv",
    "int none[0]; *out = 1;": "spirv",
    "int f(void) { return; } kernel void k(global int *out) { *out = f(); }": ALL,
    "void f(void) { return 1; } kernel void k(global int *out) { f(); }": ALL,
    "goto end; end: int x = 1; *out = x;": ALL,
    "*out = 0o17;": ALL,
    "int a[3]; *out = _Countof(a);": ALL,
    "int a[2] = {}; global uint *same = out; *same = a[1] + 0b11;": "",
}


def whole(text):
    return text if "kernel" in text else f"kernel void k(global int *out) {{ {text} }}"


@pytest.mark.parametrize("target", ["spirv", "amd:gfx1100", "nvidia:sm_90"])
@pytest.mark.parametrize(("text", "refusing"), TEXTS.items())
def test_a_target_refuses_what_its_driver_refuses(compiled, target, text, refusing):
    require_compiler(target)
    if target.partition(":")[0] in refusing:
        with pytest.raises(CompileError):
            compiled(whole(text), target)
    else:
        assert compiled(whole(text), target).kernels == ["k"]


def test_many_warnings_do_not_hide_the_error(compiled):
    with pytest.raises(CompileError, match=r"\A.*undeclared identifier 'mistake'"):
        compiled(whole("*out == 1;" * 30 + "mistake;"), "spirv")
