"""Time to first result: fresh process, empty caches, from before the loader's import."""

import shutil
from pathlib import Path
from statistics import median
from time import perf_counter

from . import corpus
from .support import import_loader, in_fresh_process, ms, prebuilt, print_table

RUNS = 5
LOCAL_SIZE = 128
TILE = 8 * LOCAL_SIZE
EXAMPLE = corpus.ROOT / "example_project"
# The least that a source build can cost, and so the least that there is to gain.
NEGATE = """
kernel void negate(global float8 *data, local float *unused) {
    data[get_global_id(0)] = -data[get_global_id(0)];
}
"""
KERNELS = {"bitonic": "bsort_all", "sort": "sort", "negate": "negate"}


def entries():
    return [corpus.bitonic(), corpus.Entry("negate", NEGATE, [], [])]


def prepare():
    def write_project(folder):
        shutil.copytree(EXAMPLE / "cl", folder / "cl")
        corpus.write_project(folder, entries(), f"local-sizes = [[{LOCAL_SIZE}]]")
        with (folder / "pyproject.toml").open("a") as file:
            file.write(
                "\n[tool.clkernels.kernels.sort]\nsources = ['cl/sort.cl']\n"
                f"defines = {{ T = 'float' }}\nlocal-sizes = [[{LOCAL_SIZE}]]\n"
            )
        return folder

    folder = prebuilt("first_result", write_project)
    if not (folder / "bitonic.cl").exists():
        corpus.write_project(folder, entries())
    return folder


def first_result(folder, name, plain):
    """Seconds until the program was loaded and until its result, and the format."""
    import numpy as np
    import pyopencl as cl

    text = Path(EXAMPLE / "cl" if name == "sort" else folder, f"{name}.cl")
    data = np.random.default_rng(0).random((8, TILE), np.float32)
    expected = -data if name == "negate" else np.sort(data)
    if name == "bitonic":
        expected[1::2] = expected[1::2, ::-1]  # it sorts every other tile downwards
    extra = np.uint32([data.size, 1, 1]) if name == "sort" else []
    context = cl.create_some_context(interactive=False)

    start = perf_counter()
    if plain:
        options = ["-I", str(text.parent), "-DT=float"] if name == "sort" else []
        program = cl.Program(context, text.read_text("utf-8")).build(options)
    else:
        loader = import_loader(folder)
        program = loader.load_program(name, context)
    loaded = perf_counter()
    kernel = cl.Kernel(program, KERNELS[name])
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    items = len(data) * LOCAL_SIZE
    kernel(queue, (items,), (LOCAL_SIZE,), buffer, cl.LocalMemory(4 * TILE), *extra)
    cl.enqueue_copy(queue, data, buffer)
    done = perf_counter()

    assert (data == expected).all()
    return loaded - start, done - start, plain or loader.origin(kernel).format


def measure(folder):
    rows = []
    for name in KERNELS:
        runs = [
            [in_fresh_process(first_result, folder, name, plain) for plain in (True, False)]
            for _ in range(RUNS)
        ]
        for column, what in enumerate(("loaded", "first result")):
            plain, ours = (median(run[side][column] for run in runs) for side in (0, 1))
            rows.append(
                [name, what, ms(plain), ms(ours), runs[0][1][2], f"{plain / ours:.1f}x"]
            )
    print_table(["program", "until", "pyopencl", "prebuilt", "format", "sooner"], rows)
