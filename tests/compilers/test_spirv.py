"""Compiles to SPIR-V the ordinary programs that LLVM's back end or a driver gets wrong."""

import re
import shutil
import subprocess

import pytest

from benchmarks import corpus_load, support
from tests.conformance import runner, vectors
from tests.conformance.__main__ import failure
from tests.gpu.programs import IMAGE_TYPES
from tests.support import ROOT, require, script

KERNEL = """
constant int table[] = {1, 2, 3, 4};
constant ushort halves[] = {0x3c00, 0x4000};
__attribute__((noinline)) int wide(int n) { volatile long16 v = n; return v.s7; }
kernel void fill(global int *out) {
  local int tile[2][4];
  local ushort bits[4];
  int n = get_local_size(0), result = 0;
  BODY;
  out[get_global_id(0)] = result;
}
"""
# Each body for KERNEL, with the result that it must compute.
BODIES = {
    "for (int i = 0; i <= n; i++) result += i * i ^ 3": 41,
    "result = wide(n)": 4,
    '_Pragma("unroll") for (int i = 0; i < 3; i++) result += n': 12,
    '_Pragma("unroll 3") while (n--) { if (n & 1) continue; result += n; }': 2,
    '_Pragma("nounroll") do result += n; while (n--)': 10,
    "const sampler_t s = CLK_FILTER_NEAREST; sampler_t t = CLK_FILTER_LINEAR; result = 5": 5,
    "local int *none = NULL; result = (out != NULL) + 2 * (none == (void *)0)": 3,
    "result = (uchar)((ulong)n & 236) == n": 1,
    "vstore4(vload4(0, table), 0, tile[0]); result = vload2(1, tile[0]).y": 4,
    "result = vload4(0, (constant uchar *)table).x": 1,
    "vstore_half(5.f, 0, (local half *)bits); result = bits[0]": 0x4500,
    "result = vload_half2(0, (constant half *)halves).y": 2,
    "vstore4((int4)6, 0, tile[0]); barrier(CLK_LOCAL_MEM_FENCE);"
    "event_t done = async_work_group_strided_copy(out, tile[0], 4, 1, 0);"
    "wait_group_events(1, &done); result = out[3]": 6,
}


POINTERS_INTO_CONSTANTS = """
typedef struct { char a; int b[3]; } Pair;
constant int taps[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
constant Pair pair = {1, {10, 20, 30}};
constant int *constant centre = taps + 2;
constant int *constant member = &pair.b[1];
constant char *constant letters = &"abc"[1];
kernel void fill(global int *out) {
  int one = get_local_size(0) - 3;
  out[get_global_id(0)] = VALUE;
}
"""


def stored_module(work):
    """Return the SPIR-V module of the only program in the built package."""
    (program,) = work.index().programs()
    return work.index().read_code(program.artifacts[0])


def assert_valid(module):
    spirv_val = require(shutil.which("spirv-val"), "spirv-val")
    version = f"spv1.{module[5]}"  # the minor version, from the header
    subprocess.run([spirv_val, "--target-env", version, "-"], input=module, check=True)


@pytest.mark.parametrize(("body", "expected"), BODIES.items())
def test_a_module_is_valid_and_gives_the_same_result_as_source(work, intel, body, expected):
    work.declare(source=KERNEL.replace("BODY", body)).build("spirv")
    assert_valid(stored_module(work))
    for formats in ("spirv", "source"):
        found = work.python(
            "answer(outcome(load_kernel('fill')))", CLKERNELS_FORMATS=formats
        )
        assert found == [formats, expected]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("centre[-one] + 10 * centre[one]", 42), ("member[one]", 30), ("letters[one]", 99)],
)
def test_a_constant_pointer_keeps_its_offset(work, intel, value, expected):
    source = POINTERS_INTO_CONSTANTS.replace("VALUE", value)
    work.declare("", "", source).build("spirv")
    assert_valid(stored_module(work))
    found = work.python("answer(outcome(load_kernel('fill')))", CLKERNELS_FORMATS="spirv")
    assert found == ["spirv", expected]


@pytest.mark.parametrize(
    ("hint", "control"),
    [
        # As SPIR-V's "Loop Control" numbers them.
        ("#pragma unroll", "1"),
        ("#pragma unroll 4", "256 4"),
        ("#pragma nounroll", "2"),
        ("__attribute__((opencl_unroll_hint(2)))", "256 2"),
    ],
)
def test_an_unrolling_hint_is_attached_to_the_right_loop(compiled, hint, control):
    inner = f"\n{hint}\nfor (int j = 0; j < 7; j++) result += j"
    text = KERNEL.replace("BODY", f"for (int i = 0; i < n; i++) {inner}")
    module = compiled(text, "spirv").code
    assert_valid(module)
    listing = subprocess.check_output(["spirv-dis", "-"], input=module).decode()
    hints = re.findall(r"OpSLessThan \S+ \S+ (\S+)\s+OpLoopControlINTEL (.*)", listing)
    assert hints == [("%uint_7", control)]
    assert listing.count("OpLoopControlINTEL") == 1


def test_each_of_many_loops_keeps_its_own_hint(compiled):
    counts = range(2, 30)
    loops = "".join(
        f"\n#pragma unroll {count}\nfor (int j = 0; j < n; j++) result += j;"
        "for (int j = 0; j < n; j++) result ^= j;"
        for count in counts
    )
    module = compiled(KERNEL.replace("BODY", loops), "spirv").code
    listing = subprocess.check_output(["spirv-dis", "-"], input=module).decode()
    assert re.findall(r"OpLoopControlINTEL (.*)", listing) == [f"256 {n}" for n in counts]


def test_the_atomics_of_opencl_c_2_give_no_artifact(work):
    body = "atomic_compare_exchange_strong((global atomic_int *)out, &n, 1)"
    work.declare("", "options = ['-cl-std=CL2.0']", KERNEL.replace("BODY", body))
    assert "it calls atomic_compare_exchange_strong, which" in work.build("spirv")


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], "INVALID_WORK_GROUP_SIZE"), (["-cl-std=CL2.0"], 10), (["-cl-std=CL3.0"], 10)],
)
def test_an_uneven_launch_behaves_the_same_in_every_format(work, intel, options, expected):
    source = "kernel void fill(global int *out) { atomic_inc(out); }"
    work.declare("", f"options = {options}", source).build("spirv,host")
    code = script("spirv/uneven_range")
    for formats, used in [
        ("source", "source"),
        ("native", "native"),
        ("spirv,cache", "spirv"),
        ("spirv,cache", "cache"),
    ]:
        found = work.python(
            code, CLKERNELS_FORMATS=formats, CLKERNELS_CACHE_DIR=work / "cache"
        )
        assert found == [used, expected]


def image_queries():
    """Yield, for each image type and access mode, a kernel that makes every query."""
    for image in IMAGE_TYPES:
        queries = ["width(i)", "channel_data_type(i)"]
        if "1d" not in image:
            queries += ["height(i)", "dim(i).x", "dim(i).y"]
        if "3d" in image:
            queries += ["depth(i)", "dim(i).z", "dim(i).w"]
        if "array" in image:
            queries += ["array_size(i)"]
        body = "".join(f"*out++ = get_image_{query};" for query in queries)
        for access in ("read_only", "write_only"):
            yield f"kernel void {access}_{image}({access} {image} i, global int *out) {{{body}}}"


def test_each_image_query_gives_the_same_result_as_source(work, intel):
    text = "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n"
    text += "\n".join(image_queries())
    work.declare("", "", text).build("spirv", CLKERNELS_STRICT=1)
    assert_valid(stored_module(work))
    code = script("spirv/image_queries")
    from_spirv = work.python(code, CLKERNELS_FORMATS="spirv", PYTHONPATH=ROOT)
    from_source = work.python(code, CLKERNELS_FORMATS="source", PYTHONPATH=ROOT)
    assert from_spirv["read_only_image2d_t 4318"][:3] == [16, 4318, 5]
    assert from_spirv == from_source


def test_random_vector_kernels_give_the_same_results_as_source(intel):
    folder = corpus_load.prepare("spirv", "few-vectors", lambda: vectors.entries(3))
    names = [entry.name for entry in corpus_load.entries(folder)]
    verdicts = support.in_fresh_process(
        runner.verdicts, "vectors", folder, names, CLKERNELS_FORMATS="spirv"
    )
    assert not failure(verdicts)
    assert "no case ran" in failure([("vectors0", "requests with no artifact")])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("volatile int x __attribute__((aligned(256))) = n", "aligned to over 128 bytes"),
        ("int *p[4][4]; p[3][3] = &n; result = *p[3][3]", "pointers in an array or struct"),
        ("int *p = (void *)0, **q = &p; result = (void *)0 != &p", "a pointer variable"),
        ('printf("%d", n)', "it calls printf"),
        ("constant bool yes = true; result = yes", "a bool in constant"),
        ("struct { int *p; } s = {0}; result = !s.p", "pointers in an array or struct"),
    ],
)
def test_a_mistranslation_that_we_cannot_fix_gives_no_artifact(work, body, cause):
    assert cause in work.declare(source=KERNEL.replace("BODY", body)).build("spirv")
    assert work.targets() == []


def test_a_module_contains_no_unused_code(compiled):
    kernel = (
        "int used(int x) { return x + 1; } kernel void k(global int *x) { *x = used(*x); }"
    )
    unused = "".join(
        f"constant int table{n}[] = {{1, 2, {n}}};\n"
        f'int helper{n}(int x) {{ printf("%d", x); return table{n}[x] / x; }}\n'
        for n in range(200)
    )
    with_unused = compiled(unused + kernel, "spirv").code
    assert len(with_unused) == len(compiled(kernel, "spirv").code)
