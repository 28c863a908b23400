"""Tests how settings are read, overridden and expanded."""

import re

import pytest

from setuptools_clkernels.config import load_project
from setuptools_clkernels.errors import ConfigError
from setuptools_clkernels.project.inputs import read_inputs


def test_the_first_value_of_a_matrix_is_the_default(work):
    work.declare("", "matrix = { T = ['uint', 'int'], ON = [true, false] }")
    programs = read_inputs(load_project(work.root)).declared["fill"].programs
    assert len(programs) == 4
    assert programs[0].options.defines == (("ON", "1"), ("T", "uint"))


def test_the_environment_overrides_the_file(work, monkeypatch):
    work.declare("targets = ['host']")
    monkeypatch.setenv("CLKERNELS_TARGETS", "spirv, nvidia:sm_90")
    monkeypatch.setenv("CLKERNELS_STRICT", "1")
    loaded = load_project(work.root).settings
    assert loaded.targets == ("spirv", "nvidia:sm_90")
    assert loaded.strict is True
    monkeypatch.setenv("CLKERNELS_TARGETS", "spriv")
    with pytest.raises(ConfigError, match=re.escape("CLKERNELS_TARGETS[0] must be one of")):
        load_project(work.root)


def test_a_file_with_a_byte_order_mark_and_crlf_is_read(work):
    file = work.declare() / "pyproject.toml"
    clean = load_project(work.root)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_project(work.root) == clean


def test_a_namespace_does_not_get_the_kernels(work):
    work.declare().write({"ns/a/__init__.py": "", "ns/a/b/__init__.py": ""})
    folders = {name: work / name.replace(".", "/") for name in ("ns", "ns.a", "ns.a.b")}
    assert load_project(work.root).choose_package(folders) == "ns.a"


def test_a_pattern_declares_a_kernel_for_each_file(work):
    toml = """
        [tool.clkernels.kernels]
        "*" = "cl/*.cl"
        b = { sources = ["cl/b.cl"], defines = { N = 1 } }
        "fft_*" = { sources = ["fft/common.cl", 'fft\\*.cl'] }
    """
    files = "cl/a.cl", "cl/b.cl", "cl/c.h", "fft/common.cl", "fft/radix2.cl"
    work.write({"pyproject.toml": toml, **dict.fromkeys(files, "")})
    kernels = load_project(work.root).kernels
    assert {name: kernel.sources for name, kernel in kernels.items()} == {
        "a": ("cl/a.cl",),
        "b": ("cl/b.cl",),
        "fft_radix2": ("fft/common.cl", "fft/radix2.cl"),
    }
    assert kernels["b"].defines == {"N": 1}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("cl/*.c", "no file matches"),
        ("x/a.cl", "exactly one source"),
        ("*/a.cl", "both be named"),
    ],
)
def test_a_bad_pattern_is_an_error(work, source, message):
    toml = f"[tool.clkernels.kernels]\n'*' = '{source}'"
    work.write({"pyproject.toml": toml, "x/a.cl": "", "y/a.cl": ""})
    assert message in work.build("none", status=1)
