"""Code whose result C leaves undefined must give the same result as a source build.

These tests use a CPU driver. The tests for GPUs are in tests/gpu and tests/runtimes.
"""

import re
from collections import Counter

import pytest

from benchmarks import support
from setuptools_clkernels.compilers.clang.meaning import (
    DriverChoices,
    remove_undefined_behaviour,
)
from setuptools_clkernels.compilers.errors import UnsupportedError
from tests import open_cases
from tests.conformance import careless, runner

PROGRAMS = 6  # this many careless programs, and as many with arithmetic on late defines


def test_each_undefined_case_gives_the_expected_result_on_a_cpu(intel):
    folder = open_cases.prepare("spirv")
    found = support.in_fresh_process(
        open_cases.wrong_answers, folder, "spirv", CLKERNELS_FORMATS="spirv"
    )
    assert found == {}


def test_generated_careless_kernels_give_no_wrong_result_on_a_cpu(intel):
    folder = runner.prepare("careless", "spirv", programs=PROGRAMS)
    names = [entry.name for entry in careless.entries(PROGRAMS)]
    found = support.in_fresh_process(
        runner.verdicts, "careless", folder, names, seconds=200, CLKERNELS_FORMATS="spirv"
    )
    assert [case for case, verdict in found if verdict == "wrong"] == []
    counts = Counter(verdict for _, verdict in found)
    assert counts["cases passed"] > 100
    # Every program ran as SPIR-V, and some ran with a value that the build never saw.
    assert counts["programs as spirv"] == len(names) > counts["requests with no artifact"]


def image_sizes(folder):
    """Run the kernel `sizes` on an image of 5 x 4 x 3 pixels, and return its output."""
    import numpy as np
    import pyopencl as cl

    kernel = support.import_loader(folder).load_kernel("sizes")
    queue = cl.CommandQueue(kernel.context)
    sizes = np.ones(4, np.int32)
    image_format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    image = cl.create_image(kernel.context, 0, image_format, (5, 4, 3))
    out = cl.Buffer(kernel.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=sizes)
    kernel(queue, (1,), None, image, out)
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
def test_the_optimiser_keeps_the_store_of_an_undefined_result(compiled, name):
    ptx = compiled(open_cases.text_of(name), "nvidia:ptx").code
    assert re.search(rb"st\.global\.b32\s+\[%rd\d+\],", ptx)


def test_strings_names_and_local_arrays_are_not_edited():
    module = '@.str = private constant [6 x i8] c" undef"\n'
    module += '  call void asm "// poison; sdiv i32 1, 0", ""(ptr %undef, ptr @poison)\n'
    module += "@tile = internal addrspace(3) global [4 x i32] undef, align 4\n"
    assert remove_undefined_behaviour(DriverChoices(), module) == module


@pytest.mark.parametrize(
    "instruction", ["sdiv i32 %a, %b, !x !1", "fptosi float %a to ptr"]
)
def test_an_instruction_in_an_unknown_form_is_refused(instruction):
    with pytest.raises(UnsupportedError, match="unknown form"):
        remove_undefined_behaviour(DriverChoices(), f"  %r = {instruction}\n")
