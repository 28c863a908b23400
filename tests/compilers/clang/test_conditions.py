"""Tests which names the `##` operator is taken to be able to build."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from setuptools_clkernels.compilers.clang.conditions import pasteable

FROM_A_DRIVER = r"\d.*|[UL]+|(un)?signed|char|short|int|long|_cl_.*"
FRAGMENTS = ["a", "b", "ab", "_", "cl_", "4", "U", "L", "un", "signed", "int"]
WORDS = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=4).map("".join)


def has_a_split(name, words):
    """Try every way to cut a name into pieces."""
    return not name or any(
        has_a_split(name[end:], words)
        for end in range(1, len(name) + 1)
        if name[:end] in words or re.fullmatch(FROM_A_DRIVER, name[:end])
    )


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(WORDS), st.sets(st.sampled_from(FRAGMENTS) | WORDS))
def test_a_name_is_pasteable_if_it_can_be_cut_into_known_pieces(names, words):
    assert pasteable(names, words) == [name for name in names if has_a_split(name, words)]


def test_a_very_long_name():
    name = "ab" * 50_000
    assert pasteable([name, f"{name}c"], {"a", "b", "aba"}) == [name]
