"""The loader's own work, with 5,000 programs in the index: all but the driver's calls."""

from statistics import median
from time import perf_counter

from . import corpus
from .support import import_loader, in_fresh_process, ms, prebuilt, print_table

PROGRAMS, COMPILED = 5000, 20
TEXT = "kernel void k(global int *out) {{ *out = {}; }}"


def prepare():
    def write_project(folder):
        entries = [corpus.Entry(f"k{n}", TEXT.format(n), [], []) for n in range(PROGRAMS)]
        corpus.write_project(folder, entries, "targets = []")
        # The root of the index is as large with few artifacts as with many.
        file = folder / "pyproject.toml"
        file.write_text(file.read_text().replace("targets = []", "", COMPILED))
        return folder

    return prebuilt("loader", write_project)


def own_work(folder):
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    start = perf_counter()
    loader = import_loader(folder)
    imported = perf_counter() - start
    in_driver = []

    def timed(function):
        def call(*arguments):
            start = perf_counter()
            result = function(*arguments)
            in_driver.append(perf_counter() - start)
            return result

        return call

    def own(action):
        in_driver.clear()
        start = perf_counter()
        action()
        return perf_counter() - start - sum(in_driver)

    loader.opencl.driver._load = timed(loader.opencl.driver._load)
    loads = [
        own(lambda n=n: loader.load_program(f"k{n}", context)) for n in range(COMPILED)
    ]
    assert loader.origin(loader.load_program("k1", context)).format != "source"

    # A miss, with pyopencl's own build taken out.
    cl.Program.build = timed(cl.Program.build)
    text = corpus.bitonic().text
    misses = [own(lambda: loader.Program(context, text).build("-DA=1")) for _ in range(9)]
    return imported, loads[0], median(loads[1:]), median(misses)


def measure(folder):
    runs = [in_fresh_process(own_work, folder) for _ in range(5)]
    what = (
        "import",
        "first load",
        "each later load",
        "a miss of `Program` (bitonic.cl)",
    )
    times = map(median, zip(*runs, strict=True))
    print_table(["step", "time"], zip(what, map(ms, times), strict=True))
