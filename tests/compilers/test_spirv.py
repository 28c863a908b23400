"""Plain programs that LLVM's back end, or a driver, gets wrong in SPIR-V."""

import shutil
import subprocess

import pytest

from setuptools_clkernels.runtime.opencl import spirv
from setuptools_clkernels.runtime.opencl.devices import Device
from tests.support import require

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
BODIES = {
    "for (int i = 0; i <= n; i++) result += i * i ^ 3": 41,
    "result = wide(n)": 4,
    "result = (uchar)((ulong)n & 236) == n": 1,
    "vstore4(vload4(0, table), 0, tile[0]); result = vload2(1, tile[0]).y": 4,
    "result = vload4(0, (constant uchar *)table).x": 1,
    "vstore_half(5.f, 0, (local half *)bits); result = bits[0]": 0x4500,
    "result = vload_half2(0, (constant half *)halves).y": 2,
    "vstore4((int4)6, 0, tile[0]); barrier(CLK_LOCAL_MEM_FENCE);"
    "event_t done = async_work_group_strided_copy(out, tile[0], 4, 1, 0);"
    "wait_group_events(1, &done); result = out[3]": 6,
}


def stored_module(work):
    (record,) = work.index().programs()
    return work.index().read(record.artifacts[0].digest)


def assert_valid(module):
    spirv_val = require(shutil.which("spirv-val"), "spirv-val")
    subprocess.run([spirv_val, "--target-env", "spv1.0", "-"], input=module, check=True)


@pytest.mark.parametrize(("body", "expected"), BODIES.items())
def test_it_is_valid_and_gives_what_source_gives(work, intel, body, expected):
    work.declare(source=KERNEL.replace("BODY", body)).build("spirv")
    assert_valid(stored_module(work))
    for formats in ("spirv", "source"):
        found = work.python(
            "answer(outcome(load_kernel('fill')))", CLKERNELS_FORMATS=formats
        )
        assert found == [formats, expected]


def test_a_driver_that_lacks_the_extension_gets_plain_spirv(work):
    work.declare(source=KERNEL.replace("BODY", "result = n + 1")).build("spirv")
    module, name = stored_module(work), spirv.WRAP_EXTENSION.encode()
    lacking = Device("OpenCLOn12", "OpenCL 3.0", "a GPU", "OpenCL 3.0", "1", is_gpu=True)
    having = lacking._replace(features={"cl_khr_spirv_no_integer_wrap_decoration"})
    assert name in spirv.fitted(module, [having])
    plain = spirv.fitted(module, [having, lacking])
    assert name not in plain
    assert_valid(plain)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("volatile int x __attribute__((aligned(256))) = n", "aligned to over 128 bytes"),
        ("int *p[4][4]; p[3][3] = &n; result = *p[3][3]", "pointers in an array or struct"),
        ("int *p = (void *)0, **q = &p; result = (void *)0 != &p", "a pointer variable"),
        ("struct { int *p; } s = {0}; result = !s.p", "pointers in an array or struct"),
    ],
)
def test_what_cannot_be_mended_gives_no_artifact(work, body, cause):
    assert cause in work.declare(source=KERNEL.replace("BODY", body)).build("spirv")
    assert work.targets() == []
