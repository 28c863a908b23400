import contextlib
import re

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import cltypes

from benchmarks import support
from benchmarks.support import is_from_driver
from setuptools_clkernels.compilers.nvidia.dialect import DIALECT
from tests import open_cases, predefined
from tests.gpu import programs

pytestmark = pytest.mark.filterwarnings("ignore")


def output(queue, program, name, array, shape, *arguments, before=(), offset=None):
    """What a kernel leaves in a copy of `array`."""
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
    kernel = cl.Kernel(program, name)
    kernel(queue, *shape, *before, buffer, *arguments, global_offset=offset)
    result = np.empty_like(array)
    cl.enqueue_copy(queue, result, buffer)
    return result


@pytest.mark.parametrize(
    ("size", "local", "offset"),
    [
        ((96,), (32,), None),
        ((97,), None, (1000,)),
        ((12, 10), (4, 5), (7, 0)),
        ((8, 6, 4), (2, 3, 2), (1, 20, 300)),
        ((2, 140_000), (2, 2), (3, 5)),
        ((1, 2, 70_000), (1, 2, 1), (0, 9, 11)),
        ((64,), (32,), (2**31 - 32,)),
    ],
)
def test_work_item_functions(both, queue, size, local, offset):
    empty = np.zeros((np.prod(size), 29), np.uint64)
    ours, theirs = (
        output(queue, program, "ids", empty, (size, local), offset=offset)
        for program in both(programs.RANGES)
    )
    np.testing.assert_array_equal(ours, theirs)
    assert ours[-1, 1] == size[0] - 1 + (offset or [0])[0]


@pytest.mark.parametrize(
    ("size", "local"),
    [
        ((2**31 + 2**20, 1, 1), (256, 1, 1)),
        ((2**33, 1, 1), (256, 1, 1)),
        ((32, 2**18, 1), (32, 1, 1)),
        ((4, 2**17, 70), (4, 1, 1)),
        ((4, 2, 2**18), (4, 2, 2)),
    ],
)
def test_very_large_ranges(both, queue, size, local):
    empty = np.zeros(15, np.uint64)
    ours, theirs = (
        output(queue, program, "digest", empty, (size, local), offset=(5, 6, 7))
        for program in both(programs.RANGES)
    )
    assert ours[[0, 5, 10]].all()
    np.testing.assert_array_equal(ours, theirs)


def test_struct_vector_constant_and_local_arguments(both, queue):
    wide = np.zeros(
        (),
        {
            "names": ["a", "b", "c", "d"],
            "formats": ["i1", "f8", "4f4", "3i2"],
            "offsets": [0, 8, 16, 32],
            "itemsize": 48,
        },
    )
    wide[()] = (-3, 2.5, [0, 0, 7, 0], [1, 2, 3])
    floats = np.arange(8, dtype="f4")
    arguments = (
        *(np.int8(-5), np.uint8(200), np.int16(-300), wide),
        np.array((9, -70_000), "i1, i4"),
        *(cltypes.make_float3(1, 2, 3), np.arange(16.0), cltypes.make_char2(1, -2)),
        *(cltypes.make_uchar3(1, 2, 250), np.int64(-(2**40))),
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=floats),
        *(cl.LocalMemory(3), cl.LocalMemory(32)),
    )
    expected = [
        -5,
        200,
        -300,
        -3,
        2.5,
        7,
        3,
        9,
        -70_000,
        3,
        15,
        -2,
        250,
        -(2**40),
        5,
        -4,
        2,
        30,
    ]
    for program in both(programs.ARGUMENTS):
        found = output(queue, program, "echo", np.zeros(18), ((2,), (2,)), *arguments)
        assert found.tolist() == expected
        called = output(queue, program, "outer", np.int32([1, 5]), ((1,), None))
        assert called.tolist() == [2, 6]


def test_kernel_attributes(both, gpu):
    query = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    ours, theirs = (
        {
            k.function_name: (
                k.num_args,
                k.get_work_group_info(query, gpu),
                k.attributes,
            )
            for k in program.all_kernels()
        }
        for program in both(programs.ARGUMENTS)
    )
    assert ours["echo"][1] == [2, 1, 1]
    assert ours == theirs


def test_a_kernel_launches_at_every_size_that_source_does(both, queue):
    buffer = cl.Buffer(queue.context, 0, 4 * 1024 * 160)

    def largest_group(program, name):
        for size in range(1024, 0, -32):
            with contextlib.suppress(cl.Error):
                cl.Kernel(program, name)(
                    queue, (size,), (size,), buffer, np.int32(0)
                ).wait()
                return size
        return 0

    ours, theirs = (
        np.array([largest_group(program, f"live{n}") for n in programs.PRESSURES])
        for program in both(programs.REGISTERS)
    )
    assert theirs.min() < theirs.max() == 1024
    assert (ours >= theirs).all(), (ours, theirs)


@pytest.mark.parametrize("options", ["", "-cl-std=CL1.1", "-cl-std=CL1.2", "-cl-std=CL2.0"])
def test_no_macro_differs_unnoticed(options):
    answer = support.in_fresh_process(predefined.ask_the_driver, options)
    assert predefined.unnoticed_differences(DIALECT, options, *answer) == []


def test_predefined_macros_and_constants(both, queue):
    names = programs.MACROS + programs.CONSTANTS
    ours, theirs = (
        output(queue, program, "tell", np.zeros(len(names)), ((1,), None))
        for program in both(programs.PREDEFINED)
    )
    assert dict(zip(names, ours, strict=True)) == dict(zip(names, theirs, strict=True))


@pytest.mark.parametrize(
    ("text", "options"),
    [(programs.UNFUSED, ""), *((programs.FUSED, o) for o in programs.OPTIONS)],
    ids=["FP_CONTRACT OFF", *programs.OPTIONS],
)
def test_arithmetic_is_the_drivers_bit_for_bit(both, queue, text, options):
    random = np.random.default_rng(0)
    values = random.normal(size=(4096, 4)).astype("f4")
    values[:1024, :2] *= 10.0 ** random.integers(-42, 37, (1024, 2))
    if re.search("relaxed|unsafe|denorms", options):
        values[abs(values) < 2e-38] = 0  # whether sqrt flushes these is left open
    values[::7, 3] = np.nan
    source = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    empty = np.zeros((4096, 11), "f4")
    ours, theirs = (
        output(queue, program, "sums", empty, ((4096,), None), before=[source])
        for program in both(text, options)
    )
    exact = [0, 1, 2, 3, 4, 5, 6, 10]
    for column in exact:
        np.testing.assert_array_equal(ours[:, column], theirs[:, column], str(column))
    np.testing.assert_array_max_ulp(ours[:, 7:10], theirs[:, 7:10], 2)


@pytest.mark.parametrize("name", open_cases.names("nvidia"))
def test_what_c_leaves_open(both, queue, name):
    found = [open_cases.answer_of(p, queue) for p in both(open_cases.text_of(name))]
    assert found == [open_cases.CASES[name].answer] * 2


def test_an_unset_lane_gives_the_drivers_pixels(both, queue):
    values = np.random.default_rng(0).normal(size=256).astype("f4")
    source = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    found = np.ones((2, 64, 4), "f4")
    built = both(programs.BORDER)
    for program, pixels in zip(built, found, strict=True):
        image = cl.create_image(queue.context, 0, form, (64, 1))
        cl.Kernel(program, "k")(queue, (64,), None, image, source)
        cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=(64, 1))
    # From source, the fourth channel has what some register held.
    np.testing.assert_array_equal(*found[..., :3])
    assert is_from_driver(built[0]) or not found[0, :, 3].any()
    assert found[0, :, 0].any()


@pytest.mark.parametrize("name", programs.LIMITED)
def test_the_largest_group_launches_under_a_limit_on_registers(both, queue, name):
    data = np.full(1024 * 100, 0.5, "f4")
    ours, theirs = (
        output(queue, program, "live100", data, ((1024,), (1024,)), np.int32(1))
        for program in both(*programs.LIMITED[name])
    )
    np.testing.assert_array_max_ulp(ours, theirs, 2)
