"""Starts with warm caches: the corpus loaded, with all its kernels created."""

import tempfile
from collections import Counter
from statistics import median

from . import corpus_load
from .support import in_fresh_process, ms, print_table

TURNS = 15
prepare = corpus_load.prepare


def measure(folder):
    refused = in_fresh_process(corpus_load.refused_from_source, folder)
    names = [
        entry.name for entry in corpus_load.entries(folder) if entry.name not in refused
    ]
    rows = []
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as ours:

        def run(caches, left_out):
            arguments = folder, caches is plain, left_out
            results = in_fresh_process(corpus_load.load_all, *arguments, caches=caches)
            _, seconds, formats = zip(*results.values(), strict=True)
            return sum(seconds), Counter(formats)

        run(plain, refused), run(ours, refused)
        for count in (len(names), 10, 1):
            left_out = refused + names[count:]
            turns = [(run(plain, left_out)[0], *run(ours, left_out)) for _ in range(TURNS)]
            theirs, mine, formats = zip(*turns, strict=True)
            share = median(b / a for a, b in zip(theirs, mine, strict=True))
            times = ms(median(theirs)), ms(median(mine))
            rows.append([count, dict(formats[-1]), *times, f"{share:.2f}x"])
    print_table(["programs", "formats", "pyopencl", "prebuilt", "takes"], rows)
