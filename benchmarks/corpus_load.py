"""Loading the 73 corpus programs in one fresh process."""

import json
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import median
from time import perf_counter

from . import corpus
from .support import import_loader, in_fresh_process, ms, prebuilt, print_table

RUNS = 3


def prepare(
    targets=None, name="corpus", programs=corpus.entries, write=corpus.write_project
):
    """The programs' texts are kept too, for a machine that cannot fetch or make them."""
    programs = cache(programs)
    folder = prebuilt(name, lambda project: write(project, programs()), targets)
    if not (folder / "entries.json").exists():
        (folder / "entries.json").write_text(json.dumps(programs()))
    return folder


def entries(folder):
    return [corpus.Entry(*e) for e in json.loads(Path(folder, "entries.json").read_text())]


def refused_from_source(folder):
    """Debian's build of AMD's runtime lacks the image functions, for one."""
    import pyopencl as cl

    context, names = cl.create_some_context(interactive=False), []
    for entry in entries(folder):
        try:
            cl.Program(context, entry.text).build(entry.options)
        except cl.RuntimeError:
            names.append(entry.name)
    return names


def load_all(folder, plain, left_out=(), by_text=False):
    """For each program: seconds until it is loaded, and until its kernels are; format."""
    import pyopencl as cl

    programs, loader = [e for e in entries(folder) if e.name not in left_out], None
    context = cl.create_some_context(interactive=False)
    results, in_use = {}, []
    for entry in programs:
        start = perf_counter()
        if plain:
            program = cl.Program(context, entry.text).build(entry.options)
        else:
            loader = loader or import_loader(folder)  # the first program waits for this
            if by_text:
                program = loader.Program(context, entry.text).build(entry.options)
            else:
                program = loader.load_program(entry.name, context)
        loaded = perf_counter() - start
        kernels = program.all_kernels()
        results[entry.name] = (
            loaded,
            perf_counter() - start,
            "source" if plain else loader.origin(program).format,
        )
        in_use.append((program, kernels))  # as in an application, and so on every side
        assert sorted(kernel.function_name for kernel in kernels) == entry.kernels
    return results


def timed_start(folder, caches, *, plain, left_out, by_text=False):
    """Seconds for `load_all` in a fresh process, and how many programs had each format."""
    results = in_fresh_process(load_all, folder, plain, left_out, by_text, caches=caches)
    _, seconds, formats = zip(*results.values(), strict=True)
    return sum(seconds), dict(Counter(formats))


def measure(folder):
    refused = in_fresh_process(refused_from_source, folder)

    def run(plain, caches):
        results = in_fresh_process(load_all, folder, plain, refused, caches=caches)
        loaded, with_kernels, _ = zip(*results.values(), strict=True)
        return sum(loaded), sum(with_kernels)

    runs = {}
    for plain in (True, False):
        runs["empty", plain] = [run(plain, None) for _ in range(RUNS - 1)]
        with tempfile.TemporaryDirectory() as caches:
            runs["empty", plain].append(run(plain, caches))
            runs["warm", plain] = [run(plain, caches) for _ in range(RUNS)]
    rows = []
    for caches in ("empty", "warm"):
        for column, what in enumerate(("loaded", "all kernels created")):
            plain, ours = (
                median(r[column] for r in runs[caches, p]) for p in (True, False)
            )
            rows.append([caches, what, ms(plain), ms(ours), f"{plain / ours:.1f}x"])
    print_table(["caches", "until", "pyopencl", "prebuilt", "sooner"], rows)
    print(f"Not timed, as the driver refuses their source: {len(refused)} programs")
    everything = in_fresh_process(load_all, folder, False).values()
    print("Formats of all:", dict(Counter(loaded[2] for loaded in everything)), end="\n\n")
