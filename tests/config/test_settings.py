import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from validate_pyproject import api, errors

from scripts.write_schema import generate_schema
from setuptools_clkernels.config import KernelSettings, Settings, load_project
from setuptools_clkernels.config.model import keys_of
from setuptools_clkernels.config.validation import convert
from setuptools_clkernels.errors import ConfigError
from setuptools_clkernels.project.inputs import read_inputs
from setuptools_clkernels.pyproject import load_schema


def refusal(work):
    with pytest.raises(ConfigError) as caught:
        read_inputs(load_project(work.root))
    return str(caught.value)


def test_all_unknown_keys_are_reported_at_once(work):
    message = refusal(work.declare("stict = true", "include_dirs = ['cl']\ncolour = 1"))
    assert "tool.clkernels.stict is not a known key; did you mean 'strict'?" in message
    assert "fill.include_dirs is not a known key; did you mean 'include-dirs'?" in message
    assert "fill.colour is not a known key; use sources, include-dirs" in message


@pytest.mark.parametrize(
    ("top", "kernel", "expected"),
    [
        ("strict = 'yes'", "", 'strict must be true or false, not "yes"'),
        ("targets = 'spirv'", "", 'must be an array, not "spirv"; write ["spirv"]'),
        ("targets = ['cuda']", "", "targets[0] must be one of nvidia, amd, intel"),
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
    assert expected in refusal(work.declare(top, kernel))


def test_a_missing_file_gets_a_suggestion(work):
    (work.declare() / "cl/fill.cl").rename(work / "cl/fil.cl")
    assert "cl/fill.cl does not exist; did you mean cl/fil.cl?" in refusal(work)


def test_a_huge_matrix_is_refused_before_it_is_expanded(work):
    axes = ", ".join(f"A{n} = {list(range(10))}" for n in range(12))
    assert "over the limit of 10,000" in refusal(work.declare("", f"matrix = {{ {axes} }}"))


def test_the_first_value_of_a_matrix_is_the_default(work):
    work.declare("", "matrix = { T = ['uint', 'int'], ON = [true, false] }")
    programs = read_inputs(load_project(work.root)).declared["fill"].programs
    assert len(programs) == 4
    assert programs[0].options.defines == (("ON", "1"), ("T", "uint"))


def test_the_environment_overrides_the_file(work, monkeypatch):
    work.declare("targets = ['host']")
    monkeypatch.setenv("CLKERNELS_TARGETS", "spirv, nvidia:sm_90")
    monkeypatch.setenv("CLKERNELS_STRICT", "1")
    found = load_project(work.root).settings
    assert (found.targets, found.strict) == (("spirv", "nvidia:sm_90"), True)
    monkeypatch.setenv("CLKERNELS_TARGETS", "spriv")
    assert "CLKERNELS_TARGETS[0] must be one of" in refusal(work)


def test_toml_saved_on_windows(work):
    file = work.declare() / "pyproject.toml"
    clean = load_project(work.root)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_project(work.root) == clean


def test_the_committed_schema_is_current():
    assert load_schema() == generate_schema(), "run python scripts/write_schema.py"


VALIDATOR = api.Validator()
LEAVES = st.sampled_from(["", "a.cl", "spirv", "nvidia:sm_90", "a b", 0, 1, 128, 1.5, True])
KEYS = st.sampled_from([*keys_of(Settings), *keys_of(KernelSettings), "other"])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=2),
)
KERNELS = st.builds(
    lambda table: {"kernels": {"k": {"sources": ["a.cl"], **table}}},
    st.dictionaries(KEYS, VALUES, max_size=1),
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, max_size=2) | KERNELS)
def test_validate_pyproject_accepts_just_what_we_accept(table):
    problems = []
    convert(table, Settings, "tool.clkernels", problems)
    try:
        VALIDATOR({"tool": {"clkernels": table}})
    except errors.ValidationError:
        assert problems
    else:
        assert not problems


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
def test_a_pattern_that_cannot_be_followed(work, source, message):
    toml = f"[tool.clkernels.kernels]\n'*' = '{source}'"
    work.write({"pyproject.toml": toml, "x/a.cl": "", "y/a.cl": ""})
    assert message in work.build("none", status=1)
