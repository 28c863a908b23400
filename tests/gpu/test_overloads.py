import pyopencl as cl
import pytest

from tests.overloads import harness

pytestmark = pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")


@pytest.mark.parametrize("batch", harness.batches(), ids=lambda batch: batch.name)
def test_every_overload_agrees_with_the_drivers(batch, loader_of, queue):
    loader = loader_of("overloads")
    ours = loader.Program(queue.context, batch.text).build()
    assert loader.origin(ours).format == "native"
    theirs = cl.Program(queue.context, batch.text).build()
    results = [harness.run(program, batch, queue) for program in (ours, theirs)]
    differences = harness.mismatches(batch, *results)
    assert not differences, "\n".join(differences)
