"""Tests that the JSON schema agrees with the settings and their validation."""

from hypothesis import given, settings
from hypothesis import strategies as st
from validate_pyproject import api, errors

from scripts.write_schema import generate_schema
from setuptools_clkernels.config import KernelSettings, Settings
from setuptools_clkernels.config.model import keys_of
from setuptools_clkernels.config.validation import convert
from setuptools_clkernels.pyproject import load_schema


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
def test_the_schema_and_our_validation_accept_the_same_tables(table):
    problems = []
    convert(table, Settings, "tool.clkernels", problems)
    try:
        VALIDATOR({"tool": {"clkernels": table}})
    except errors.ValidationError:
        assert problems
    else:
        assert not problems
