"""What one child process does."""

import pyopencl as cl

from benchmarks import corpus_load, support
from tests.conformance import csmith, piglit, vectors

SUITES = {"piglit": piglit, "csmith": csmith, "vectors": vectors}


def verdicts(suite, folder, names):
    loader = support.import_loader(folder)
    queue = cl.CommandQueue(loader.default_context())
    found = []
    for entry in (entry for entry in corpus_load.entries(folder) if entry.name in names):
        try:
            program = loader.load_program(entry.name)
        except loader.NoArtifactError:
            found.append((entry.name, "programs with no artifact"))
            continue
        found.append((entry.name, f"programs as {loader.origin(program).format}"))
        for case, verdict in SUITES[suite].check(entry, program, queue):
            found.append((f"{entry.name}: {case}", verdict))
    return found
