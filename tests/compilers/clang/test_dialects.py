"""The macros that a program is compiled with must be those of the driver."""

import json
import re

import pytest

from benchmarks import support
from setuptools_clkernels.compilers.clang.dialects import Environment
from setuptools_clkernels.compilers.spirv.dialect import DIALECT
from setuptools_clkernels.runtime.options import parse
from tests import predefined
from tests.support import script


@pytest.mark.parametrize("options", ["", "-cl-std=CL1.2", "-cl-std=CL2.0", "-cl-std=CL3.0"])
def test_no_macro_differs_unnoticed_on_intels_cpu_driver(intel, options):
    answer = support.in_fresh_process(predefined.ask_the_driver, options)
    assert predefined.unnoticed_differences(DIALECT, options, *answer) == []


def is_numeric_constant(name):
    """Tell whether a macro is one of OpenCL's constants, except those for enqueueing kernels."""
    constant = (
        r"(CLK|FLT|DBL|M|FP|CL|U?(CHAR|INT|LONG|SHRT)|SCHAR|HUGE)_\w+|MAXFLOAT|INFINITY"
    )
    enqueueing = r"CLK_(NULL|INVALID|DEVICE|ENQUEUE_FAILURE|EVENT|OUT)\w*"
    return re.fullmatch(constant, name) and not re.fullmatch(enqueueing, name)


def test_each_constant_of_the_specification_has_the_drivers_value(work, intel):
    macros = Environment(DIALECT, parse("-cl-std=CL2.0")[0]).macros
    names = [name for name in macros if is_numeric_constant(name)]
    names += [
        "as_int(NAN)",
        "memory_order_seq_cst",
        "memory_scope_device",
        "sizeof(size_t)",
    ]
    body = "".join(f"*out++ = {name}; *out++ = sizeof({name});\n" for name in names)
    source = f"kernel void fill(global double *out) {{\n{body}}}"
    work.declare("", "options = ['-cl-std=CL2.0']", source)
    work.build("spirv", CLKERNELS_STRICT=1)
    code = script("compilers/read_constants")
    ours = work.python(code, NAMES=json.dumps(names), CLKERNELS_FORMATS="spirv")
    theirs = work.python(code, NAMES=json.dumps(names), CLKERNELS_FORMATS="source")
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
