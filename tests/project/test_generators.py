"""Generators: functions of a project that yield programs at build time."""

import pytest

from setuptools_clkernels.build.distributions import sdist_files
from setuptools_clkernels.config import load_project
from setuptools_clkernels.project.inputs import read_inputs
from tests.support import FILL

TEXT = "#include <h.h>\n" + FILL
SETTINGS = "[tool.clkernels]\ngenerators = ['tools.kernels:programs']"


def write_generator(work, body):
    """Write a project whose generator function has the one-line `body`."""
    module = f"from .texts import TEXT\ndef programs():\n    {body}"
    files = {"tools/kernels.py": module, "tools/texts.py": f"TEXT = {TEXT!r}"}
    return work.write({"pyproject.toml": SETTINGS, "in/h.h": "#define VALUE N", **files})


def test_yielded_programs_are_found_and_their_files_go_into_the_sdist(work, cpu):
    write_generator(
        work, "yield TEXT, '-I in -DN=1'; yield TEXT.encode(), ['-Iin', '-D', 'N=2']"
    )
    work.build("host", CLKERNELS_STRICT=1)
    code = f"""
        context = default_context()
        text = {TEXT!r}
        programs = [Program(context, text).build(f"-Iin -DN={{n}}") for n in (1, 2, 3)]
        answer([outcome(program.fill) for program in programs])
    """
    assert work.python(code) == [["native", 1], ["native", 2], ["source", 3]]
    files = sdist_files(read_inputs(load_project(work.root)))
    assert files == ["in/h.h", "tools/kernels.py", "tools/texts.py"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("yield 1 / 0", "kernels.py:3: in programs\nZeroDivisionError"),
        ("yield TEXT", "it must yield (text, options)"),
        ("yield TEXT, '-O3'", "'-O3' is not an OpenCL build option"),
        ("while True: yield '', None", "more than the limit of 10,000"),
        ("yield 'kernel void k() { oops; }', None", "#1:1:"),
    ],
)
def test_a_failure_is_reported_with_the_generators_name(work, body, expected):
    output = write_generator(work, body).build("spirv", status=1)
    assert "tools.kernels:programs" in output
    assert expected in output
