import numpy as np
import pyopencl as cl
import pytest
from clsort import sort


@pytest.fixture(scope="session", autouse=True)
def _needs_a_device():
    try:
        cl.create_some_context(interactive=False)
    except cl.Error as error:
        pytest.skip(f"no OpenCL device: {error}")


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32", "int64"])
@pytest.mark.parametrize("length", [0, 1, 2, 3, 9, 1023, 1024, 1025, 16384, 200_003])
def test_sorts_as_numpy_does(dtype, length):
    array = np.random.default_rng(length).integers(-(2**31), 2**31, length).astype(dtype)
    result = sort(array)
    assert result.dtype == array.dtype
    np.testing.assert_array_equal(result, np.sort(array))


def test_nan_sorts_last():
    array = np.float32([np.nan, 2, -np.inf, np.nan, np.inf, -1])
    np.testing.assert_array_equal(sort(array), np.sort(array))


def test_leaves_a_strided_input_alone():
    array = np.arange(10, dtype="int32")[::-2]
    assert sort(array).tolist() == [1, 3, 5, 7, 9]
    assert array.tolist() == [9, 7, 5, 3, 1]


def test_refuses_other_arrays():
    with pytest.raises(ValueError, match="1D array of float32"):
        sort(np.zeros((2, 2), "float32"))
