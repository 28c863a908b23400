"""Starts with warm caches: the corpus loaded, with all its kernels created."""

import tempfile
from pathlib import Path
from statistics import median

from . import corpus_load
from .support import in_fresh_process, ms, print_table

TURNS = 15
SIDES = "plain", "by name", "by text"  # pyopencl, load_program and the drop-in Program
prepare = corpus_load.prepare


def measure(folder):
    refused = in_fresh_process(corpus_load.refused_from_source, folder)
    names = [
        entry.name for entry in corpus_load.entries(folder) if entry.name not in refused
    ]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:

        def run(side, left_out):
            return corpus_load.timed_start(
                folder,
                Path(scratch, side.replace(" ", "-")),
                plain=side == "plain",
                left_out=left_out,
                by_text=side == "by text",
            )

        for side in SIDES:
            run(side, refused)
        for count in (len(names), 10, 1):
            turns = [[run(s, refused + names[count:]) for s in SIDES] for _ in range(TURNS)]
            row = [count, ms(median(turn[0][0] for turn in turns))]
            for side in (1, 2):
                share = median(turn[side][0] / turn[0][0] for turn in turns)
                row.append(f"{share:.2f}x {turns[-1][side][1]}")
            rows.append(row)
    print_table(["programs", *SIDES], rows)
