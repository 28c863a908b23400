import numpy as np
import pyopencl as cl
import pytest

from benchmarks.support import is_from_driver
from tests.gpu import shortcuts
from tests.gpu.test_language import output

pytestmark = pytest.mark.filterwarnings("ignore")


def on_device(queue, array):
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


@pytest.mark.parametrize(("kind", "bits"), [("float", "u4"), ("double", "u8")])
def test_constant_powers_are_within_an_ulp(both, queue, kind, bits):
    real, random = np.dtype(bits.replace("u", "f")), np.random.default_rng(0)
    x = random.integers(0, np.iinfo(bits).max, 1 << 16, bits).view(real)
    x[:4096] = random.normal(size=4096)
    x[:8] = 0.0, -0.0, np.inf, -np.inf, np.nan, 3, -10, 49
    empty = np.zeros((len(x), len(shortcuts.EXPONENTS)), real)
    shape, before = (x.shape, None), [on_device(queue, x)]
    built = both(shortcuts.POWERS)
    ours, theirs = (
        output(queue, program, f"powers_{kind}", empty, shape, before=before)
        for program in built
    )
    if is_from_driver(built[0]):
        np.testing.assert_array_equal(ours, theirs)
        return
    exact = np.power(x.astype(np.longdouble)[:, None], shortcuts.EXPONENTS).astype(real)
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))
    numbers = ~np.isnan(theirs)
    np.testing.assert_array_equal(np.signbit(ours[numbers]), np.signbit(theirs[numbers]))
    np.testing.assert_array_max_ulp(ours[numbers], exact[numbers], 1)
    np.testing.assert_array_equal(ours[:8], exact[:8])


def test_the_last_product_of_a_built_in_is_fused_as_the_driver_does(both, queue):
    values = np.random.default_rng(0).normal(size=(4096, 2)).astype("f4")
    shape, before = ((4096,), None), [on_device(queue, values)]
    ours, theirs = (
        output(queue, program, "sums", values, shape, before=before)
        for program in both(shortcuts.SUMS_OF_BUILT_INS)
    )
    np.testing.assert_array_equal(ours, theirs)
