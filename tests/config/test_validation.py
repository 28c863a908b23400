"""Tests the error messages for settings that are not valid."""

import pytest

from setuptools_clkernels.config import load_project
from setuptools_clkernels.errors import ConfigError
from setuptools_clkernels.project.inputs import read_inputs


def config_error(work):
    """Return the message of the ConfigError that reading the project raises."""
    with pytest.raises(ConfigError) as caught:
        read_inputs(load_project(work.root))
    return str(caught.value)


def test_all_unknown_keys_are_reported_at_once(work):
    message = config_error(
        work.declare("stict = true", "include_dirs = ['cl']\ncolour = 1")
    )
    assert "tool.clkernels.stict is not a known key; did you mean 'strict'?" in message
    assert "fill.include_dirs is not a known key; did you mean 'include-dirs'?" in message
    assert "fill.colour is not a known key; use sources, include-dirs" in message


@pytest.mark.parametrize(
    ("top", "kernel", "expected"),
    [
        ("strict = 'yes'", "", 'strict must be true or false, not "yes"'),
        ("targets = 'spirv'", "", 'must be an array, not "spirv"; write ["spirv"]'),
        ("targets = ['cuda']", "", "targets[0] must be one of all, nvidia, amd, intel"),
        ("timeout = 0", "", "timeout must be a whole number from 1"),
        ("", "local-sizes = [128]", "local-sizes[0] must be an array of one to three"),
        ("", "matrix = { T = [] }", "matrix.T must be an array of at least one value"),
        (
            "",
            "matrix = { T = [1] }\ndefines = { T = 2 }",
            "T is in both defines and matrix",
        ),
        ("", "defines = { 'a b' = 1 }", "'a b' is not a valid macro name"),
        ("", 'defines = { A = "1\\n#error" }', "the value of A must be one line"),
        (
            "",
            "options = ['-Xclang', '-load']",
            "'-Xclang' is not an OpenCL build option",
        ),
        ("", "options = ['-w -o /tmp/x']", "'-o' is not an OpenCL build option"),
        ("", "options = ['@flags.txt']", "is not an OpenCL build option"),
        ("", "options = ['-Icl']", "move 'cl' from -I in options to include-dirs"),
        ("", "include-dirs = ['cI']", "the include folder cI does not exist"),
        ("recordings = ['gone']", "", "make it with `clkernels record --into gone"),
    ],
)
def test_bad_values_name_the_cause(work, top, kernel, expected):
    assert expected in config_error(work.declare(top, kernel))


def test_a_missing_file_gets_a_suggestion(work):
    work.declare()
    (work / "cl/fill.cl").rename(work / "cl/fil.cl")
    assert "cl/fill.cl does not exist; did you mean cl/fil.cl?" in config_error(work)


def test_a_huge_matrix_is_refused_before_it_is_expanded(work):
    axes = ", ".join(f"A{n} = {list(range(10))}" for n in range(12))
    assert "over the limit of 10,000" in config_error(
        work.declare("", f"matrix = {{ {axes} }}")
    )
