import numpy as np
import pyopencl as cl
import pytest

from tests import late_uses
from tests.gpu import dialect
from tests.gpu.test_language import output

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("entry", dialect.entries(), ids=lambda entry: entry.name)
def test_what_the_driver_builds_gives_the_same_results(both, queue, entry):
    data = np.random.default_rng(0).integers(0, 2**62, 1000) | 1
    shape = (dialect.ITEMS,), (dialect.GROUP,)
    ours, theirs = (
        output(queue, program, "k", data, shape, cl.LocalMemory(512))
        for program in both(entry.text, entry.options)
    )
    assert (theirs != data).any()
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("entry", dialect.entries(dialect.REFUSED), ids=lambda e: e.name)
def test_the_driver_refuses_what_we_do(queue, entry):
    with pytest.raises(cl.Error):
        cl.Program(queue.context, entry.text).build(entry.options).all_kernels()


@pytest.mark.parametrize("formats", ["native", "ptx"])
def test_late_defines_give_what_source_gives(loader_of, queue, monkeypatch, formats):
    monkeypatch.setenv("CLKERNELS_FORMATS", f"{formats},source")
    assert late_uses.differences(loader_of("late"), queue, formats) == []
