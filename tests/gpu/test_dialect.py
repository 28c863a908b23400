from functools import cache

import numpy as np
import pyopencl as cl
import pytest

from benchmarks import corpus, support
from tests import late_uses
from tests.gpu import dialect, programs
from tests.gpu.test_language import output

pytestmark = pytest.mark.filterwarnings("ignore")


@cache
def queue_of_this_process():
    return cl.CommandQueue(cl.create_some_context(interactive=False))


def call(function, entry, *arguments):
    """The driver keeps -Werror for all later builds, so that gets a process of its own."""
    if "-Werror" in entry.options:
        return support.in_fresh_process(function, entry, *arguments)
    return function(entry, *arguments)


def results(entry, folder):
    entry, queue = corpus.Entry(*entry), queue_of_this_process()
    data = np.random.default_rng(0).integers(0, 2**62, 1000) | 1
    shape = dialect.FULL_WARPS.get(entry.name, ((dialect.ITEMS,), (dialect.GROUP,)))
    programs = (
        kind(queue.context, entry.text).build(entry.options)
        for kind in (support.import_loader(folder).Program, cl.Program)
    )
    found = [output(queue, p, "k", data, shape, cl.LocalMemory(512)) for p in programs]
    return [array.tolist() for array in (data, *found)]


def is_refused(entry):
    entry, queue = corpus.Entry(*entry), queue_of_this_process()
    try:
        cl.Program(queue.context, entry.text).build(entry.options).all_kernels()
    except cl.Error:
        return True
    return False


@pytest.mark.parametrize("formats", ["native", "ptx"])
@pytest.mark.parametrize("entry", dialect.entries(), ids=lambda entry: entry.name)
def test_what_the_driver_builds_gives_the_same_results(
    folder_of, monkeypatch, entry, formats
):
    monkeypatch.setenv("CLKERNELS_FORMATS", formats)
    before, ours, theirs = call(results, entry, folder_of("language"))
    assert ours == theirs != before


@pytest.mark.parametrize("entry", dialect.entries(dialect.REFUSED), ids=lambda e: e.name)
def test_the_driver_refuses_what_we_do(entry):
    assert call(is_refused, entry)


@pytest.mark.parametrize("formats", ["native", "ptx"])
def test_late_defines_give_what_source_gives(loader_of, queue, monkeypatch, formats):
    monkeypatch.setenv("CLKERNELS_FORMATS", f"{formats},source")
    assert late_uses.differences(loader_of("late"), queue, formats) == []


@pytest.mark.parametrize("formats", ["native", "ptx"])
@pytest.mark.parametrize("divisor", [1, 2000, -7, 2**31 - 1])
def test_integers_divide_exactly_beside_a_late_define(
    loader_of, queue, monkeypatch, formats, divisor
):
    monkeypatch.setenv("CLKERNELS_FORMATS", formats)
    random, count = np.random.default_rng(0), 2**20
    edges = np.array([s * 2**n + d for n in range(32) for d in (-1, 0, 1) for s in (1, -1)])
    xs, ys = random.integers(-(2**31), 2**31, (2, count))
    ys >>= random.integers(0, 32, count)
    xs[::2] -= xs[::2] % (ys[::2] | 1) + random.integers(0, 2, count // 2)  # near multiples
    xs[: edges.size**2], ys[: edges.size**2] = map(np.ravel, np.meshgrid(edges, edges))
    ys[ys == 0] = 1  # OpenCL leaves division by zero open
    copied = cl.mem_flags.COPY_HOST_PTR
    inputs = [cl.Buffer(queue.context, copied, hostbuf=np.int32(v)) for v in (xs, ys)]
    results = []
    for kind in (loader_of("division").Program, cl.Program):
        program = kind(queue.context, programs.DIVISION).build(f"-DN={divisor}")
        result = np.zeros((count, 8), np.int32)
        out = cl.Buffer(queue.context, copied, hostbuf=result)
        cl.Kernel(program, "k")(queue, (count,), None, *inputs, out)
        cl.enqueue_copy(queue, result, out)
        results.append(result)
    np.testing.assert_array_equal(*results)
