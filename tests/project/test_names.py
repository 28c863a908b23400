"""Finding the names of a program's kernels in its text."""

import pytest

from setuptools_clkernels.project.names import kernel_names
from setuptools_clkernels.runtime.options import Options


@pytest.mark.parametrize(
    ("text", "built", "expected"),
    [
        ("kernel void z() {} __kernel\nvoid b() {}", ["z", "b", "a_helper"], "b"),
        ("// kernel void a(\nvoid kernel __attribute__((x(1))) z() {}", [], "z"),
        ("#ifdef cl_khr_fp16\nkernel void a() {}\n#endif\nKERNEL void z() {}", ["a"], "z"),
        ("#define NAME real\nkernel void NAME() {}", ["real"], "real"),
        ("#define K(n) kernel void n()\nK(made) {}", ["made"], "made"),
        ("#if 1\nkernel void a() {}\n#endif", [], "a"),
    ],
)
def test_a_program_is_named_after_its_kernel(text, built, expected):
    assert kernel_names(text, Options(), built)[0] == expected
