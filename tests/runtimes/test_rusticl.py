"""Our SPIR-V on a second compiler, which validates and runs it."""

import re
from functools import partial

import pytest

from benchmarks import corpus_load, support
from setuptools_clkernels.compilers.spirv.dialect import DIALECT
from tests import predefined
from tests.compilers.test_spirv import BODIES, KERNEL
from tests.conformance import runner, vectors
from tests.conformance.__main__ import failure
from tests.runtimes import launch

RUSTICL = launch.prefix("rusticl")
LOAD = "answer(outcome(load_kernel('fill')))"


@pytest.mark.parametrize(("body", "expected"), BODIES.items())
def test_the_programs_that_llvm_gets_wrong(work, body, expected):
    work.declare(source=KERNEL.replace("BODY", body)).build("spirv")
    would_crash = "NULL" in body or "unroll" in body
    found = work.python(LOAD, prefix=RUSTICL, CLKERNELS_FORMATS="spirv,source")
    assert found == ["source" if would_crash else "spirv", expected]


def test_it_gets_spirv_only_on_request(work):
    work.declare().build("spirv")
    assert work.python(LOAD, prefix=RUSTICL) == ["source", 7]
    assert work.python(LOAD, prefix=RUSTICL, CLKERNELS_FORMATS="spirv") == ["spirv", 7]


def test_it_gets_source_where_a_conversion_would_crash_it(work):
    body = "result = convert_char_sat(n * 100)"
    work.declare(source=KERNEL.replace("BODY", body)).build("spirv")
    found = work.python(LOAD, prefix=RUSTICL, CLKERNELS_FORMATS="spirv,source")
    assert found == ["source", 127]


def test_a_program_that_has_no_module_is_served_by_warm(work, tmp_path):
    def start(before=""):
        code = f"""
            {before}
            by_text = Program(default_context(), {text!r}).build("-DVALUE=7").fill
            kernels = load_kernel("fill"), by_text
            answer(list(map(outcome, kernels)))
        """
        return work.python(code, prefix=RUSTICL, CLKERNELS_CACHE_DIR=tmp_path / "cache")

    text = KERNEL.replace("BODY", "result = convert_char_sat(n * 100)")
    work.declare(source=text).install("spirv")
    assert start() == [["source", 127]] * 2
    assert start("warm()") == [["cache", 127]] * 2


@pytest.mark.parametrize("options", ["", "-cl-std=CL3.0"])
@pytest.mark.parametrize(
    "runtime", [("rusticl",), ("intel", "bmg-g21")], ids=lambda r: r[0]
)
def test_no_macro_differs_unnoticed(runtime, options):
    prefix = launch.prefix(*runtime)
    found = support.in_fresh_process(predefined.ask_the_driver, options, prefix=prefix)
    assert predefined.unnoticed_differences(DIALECT, options, *found) == []


def test_random_vector_kernels():
    def unsaturated():
        """Rusticl would get the others as source."""
        plain = partial(re.sub, r"(convert_\w+)_sat\((?!convert_float)", r"\1(")
        return [entry._replace(text=plain(entry.text)) for entry in vectors.entries(2)]

    folder = corpus_load.prepare("spirv", "unsaturated-vectors", unsaturated)
    names = [entry.name for entry in corpus_load.entries(folder)]
    arguments = runner.verdicts, "vectors", folder, names
    assert not failure(
        support.in_fresh_process(*arguments, prefix=RUSTICL, CLKERNELS_FORMATS="spirv")
    )
