"""What C leaves open has the driver's answer. tests/gpu and tests/runtimes have the GPUs'."""

import re
from collections import Counter

import pytest

from benchmarks import support
from setuptools_clkernels.compilers.clang.meaning import DriverChoices, state_meaning
from setuptools_clkernels.compilers.errors import UnsupportedError
from tests import open_cases
from tests.conformance import careless, runner

PROGRAMS = 6  # of careless kernels, and as many with late arithmetic


def test_open_cases_on_a_cpu(intel):
    folder = open_cases.prepare("spirv")
    found = support.in_fresh_process(
        open_cases.wrong_answers, folder, "spirv", CLKERNELS_FORMATS="spirv"
    )
    assert found == {}


def test_careless_kernels_on_a_cpu(intel):
    folder = runner.prepare("careless", "spirv", programs=PROGRAMS)
    names = [entry.name for entry in careless.entries(PROGRAMS)]
    found = support.in_fresh_process(
        runner.verdicts, "careless", folder, names, seconds=200, CLKERNELS_FORMATS="spirv"
    )
    assert [case for case, verdict in found if verdict == "wrong"] == []
    counts = Counter(verdict for _, verdict in found)
    assert counts["cases passed"] > 100
    # Each program ran, and some did so with a value that the build never saw.
    assert counts["programs as spirv"] == len(names) > counts["requests with no artifact"]


def image_sizes(folder):
    import numpy as np
    import pyopencl as cl

    kernel = support.import_loader(folder).load_kernel("sizes")
    queue, sizes = cl.CommandQueue(kernel.context), np.ones(4, np.int32)
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    out = cl.Buffer(kernel.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=sizes)
    kernel(queue, (1,), None, cl.create_image(kernel.context, 0, form, (5, 4, 3)), out)
    cl.enqueue_copy(queue, sizes, out)
    return sizes.tolist()


@pytest.mark.parametrize("access", ["read_only", "write_only"])
def test_the_fourth_size_of_an_image_is_zero(work, intel, access):
    text = f"kernel void sizes({access} image3d_t a, global int4 *p) {{ *p = get_image_dim(a); }}"
    work.write({"pyproject.toml": "[tool.clkernels.kernels]\nsizes = 'k.cl'", "k.cl": text})
    work.build("spirv")
    found = support.in_fresh_process(image_sizes, work / "pkg", CLKERNELS_FORMATS="spirv")
    assert found == [5, 4, 3, 0]


@pytest.mark.parametrize("name", open_cases.names("nvidia"))
def test_no_open_case_loses_its_store(compiled, name):
    assert re.search(
        rb"st\.global\.b32\s+\[%rd\d+\],",
        compiled(open_cases.text_of(name), "nvidia:ptx").code,
    )


def test_a_users_text_is_left_alone():
    module = '@.str = private constant [6 x i8] c" undef"\n'
    module += '  call void asm "// poison; sdiv i32 1, 0", ""(ptr %undef, ptr @poison)\n'
    module += "@tile = internal addrspace(3) global [4 x i32] undef, align 4\n"
    assert state_meaning(DriverChoices(), module) == module


@pytest.mark.parametrize(
    "instruction", ["sdiv i32 %a, %b, !x !1", "fptosi float %a to ptr"]
)
def test_an_instruction_in_an_unknown_form_costs_the_artifact(instruction):
    with pytest.raises(UnsupportedError, match="unknown form"):
        state_meaning(DriverChoices(), f"  %r = {instruction}\n")
