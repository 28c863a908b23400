"""Real programs, in processes that have built no source: one build hides some faults."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pyopencl as cl
import pytest

from benchmarks import corpus, corpus_load, support

SAY = """
import sys, numpy, pyopencl as cl
from _clkernels import load_kernel, origin
kernel = load_kernel("printf")
queue = cl.CommandQueue(kernel.context)
kernel(queue, (1,), None, numpy.int32(3)).wait()
print(origin(kernel).format, file=sys.stderr)
"""


def test_the_corpus_loads_as_native_code(folder_of):
    results = support.in_fresh_process(corpus_load.load_all, folder_of("corpus"), False)
    assert Counter(found for *_, found in results.values()) == {"native": 73}


def test_printf_prints_what_source_does_in_a_process_that_built_none(
    folder_of, monkeypatch
):
    printed = {}
    for formats in ("native", "ptx", "source"):
        monkeypatch.setenv("CLKERNELS_FORMATS", formats)
        done = subprocess.run(
            [sys.executable, "-Wignore", "-c", SAY],
            cwd=folder_of("language"),
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        printed[done.stderr.split()[-1]] = done.stdout
    assert printed["native"] == printed["ptx"] == printed["source"]
    assert printed["ptx"].startswith("3  1.50 text A 7696581394432 ff\n3,2,3,4 9\nplain")


@pytest.mark.parametrize("formats", ["native", "ptx"])
def test_the_example_passes_its_own_tests(folder_of, monkeypatch, formats):
    monkeypatch.setenv("CLKERNELS_FORMATS", formats)
    tests = corpus.ROOT / "example_project" / "tests"
    # int64 is left out of the example's matrix on purpose.
    command = [sys.executable, "-m", "pytest", "-q", tests, "-k", "not int64"]
    done = subprocess.run(
        command,
        cwd=folder_of("example").parent,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "33 passed" in done.stdout, done.stdout


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("folder", "name", "entry", "arguments"),
    [
        ("corpus", "medfilt", "bsort_all", []),
        ("example", "sort", "sort", [8192, 1, 1]),
        ("example", "sort", "sort", [8192, 4096, 4096]),
    ],
)
def test_sorts_with_a_global_offset(
    loader_of, queue, monkeypatch, folder, name, entry, arguments
):
    data = np.random.default_rng(0).random(8192, np.float32)
    results = []
    for formats in ("native", "source"):
        monkeypatch.setenv("CLKERNELS_FORMATS", formats)
        kernel = loader_of(folder).load_kernel(name, queue.context, entry=entry)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
        given = buffer, cl.LocalMemory(4096), *np.uint32(arguments)
        kernel(queue, (1024,), (128,), *given, global_offset=(384,))
        results.append(np.empty_like(data))
        cl.enqueue_copy(queue, results[-1], buffer)
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(np.sort(results[0]), np.sort(data))
    assert (results[0] != data).any()
