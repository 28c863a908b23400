import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setuptools_clkernels.runtime.errors import SourceError
from setuptools_clkernels.runtime.options import Options, from_defines, parse

seeded = settings(derandomize=True, deadline=None, database=None)
DEFINES = st.dictionaries(
    st.sampled_from(["A", "B", "AB", "_c"]),
    st.sampled_from(["1", "0", "", "x+1", "a=b"]),
)
FLAGS = st.sets(st.sampled_from(["-w", "-cl-mad-enable", "-cl-std=CL2.0"]))


@seeded
@given(DEFINES, FLAGS, st.randoms(use_true_random=False))
def test_every_spelling_gives_the_same_options(defines, flags, random):
    words = [*flags, '-I "a folder"', "-Iother"]
    for name, value in defines.items():
        setting = name if value == "1" and random.random() < 0.5 else f"{name}={value}"
        words.append(random.choice(["-D", "-D "]) + setting)
    random.shuffle(words)
    options, folders = parse(random.choice([" ", " \t\n"]).join(words))
    assert options == from_defines(defines)._replace(flags=tuple(sorted(flags)))
    assert sorted(folders) == ["a folder", "other"]


@seeded
@given(DEFINES, DEFINES)
def test_different_defines_never_share_a_signature(one, other):
    assert (from_defines(one).signature == from_defines(other).signature) == (one == other)


def test_the_later_define_wins():
    assert parse("-DA=1 -cl-std=CL2.0 -DA=2 -cl-std=CL2.0") == parse("-DA=2 -cl-std=CL2.0")


@pytest.mark.parametrize(
    "text",
    ['-DA="b c"', "-DA='b'", "-UA", "-O3", "-D", "file.cl", "-cl-std=CL1.2 -cl-std=CL3.0"],
)
def test_what_drivers_read_differently_is_refused(text):
    with pytest.raises(SourceError):
        parse(text)


@seeded
@given(st.lists(st.tuples(st.text(), st.text())), st.lists(st.text()))
def test_a_signature_is_json_that_the_loader_reads_back(defines, flags):
    options = Options(tuple(defines), tuple(flags))
    assert json.loads(options.signature) == [list(map(list, defines)), list(flags)]
