"""What one child process does."""

import pyopencl as cl

from benchmarks import corpus, corpus_load, support
from tests.conformance import careless, csmith, piglit, vectors

SUITES = {"piglit": piglit, "csmith": csmith, "vectors": vectors, "careless": careless}


def prepare(suite, targets=None, **amount):
    """A folder with the suite's programs, prebuilt. `amount` is for its `entries`."""
    own = SUITES[suite]
    write = getattr(own, "write_project", corpus.write_project)
    name = "-".join([suite, *filter(None, [targets])]).replace(":", "-")
    return corpus_load.prepare(targets, name, lambda: own.entries(**amount), write)


def verdicts(suite, folder, names):
    return list(each_verdict(suite, folder, names))


def each_verdict(suite, folder, names):
    late_values = getattr(SUITES[suite], "late_values", lambda _entry: [{}])
    loader = support.import_loader(folder)
    queue = cl.CommandQueue(loader.default_context())
    for entry in (entry for entry in corpus_load.entries(folder) if entry.name in names):
        for defines in late_values(entry):
            try:
                program = loader.load_program(entry.name, defines=defines)
            except loader.NoArtifactError:
                yield entry.name, "requests with no artifact"
                continue
            yield entry.name, f"programs as {loader.origin(program).format}"
            for case, verdict in SUITES[suite].check(entry, program, queue, **defines):
                yield f"{entry.name}: {case}", verdict
            break
