"""Every define counts, except a late define that clang shows a program does not read."""

import sys

import pytest

from tests.support import FILL

pytestmark = pytest.mark.usefixtures("spirv")
LATE = "late-defines = ['N']"
ONE = "defines = { N = 1 }"
UNREAD = FILL.replace("VALUE", "7")
READS_N = FILL.replace("VALUE", "N")
# The outcome for N=2, by name and by text.
LOAD = """
    by_text = Program(default_context(), open("cl/fill.cl").read()).build("-DN=2")
    answer(outcome(load_kernel("fill", defines={"N": 2})), outcome(by_text.fill))
"""


@pytest.fixture(autouse=True)
def _own_cache(work, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(work / "cache"))


def test_a_define_that_is_not_late_always_counts(work):
    work.declare("", ONE, UNREAD).install("host")
    assert work.python(LOAD) == [["source", 7]] * 2


@pytest.mark.parametrize(("target", "expected"), [("host", "native"), ("spirv", "spirv")])
@pytest.mark.parametrize("mention", ["", "// N is not used here\n"])
def test_an_unread_late_define_may_have_any_value(work, target, expected, mention):
    work.declare(LATE, ONE, mention + UNREAD).install(target)
    assert work.python(LOAD, PYOPENCL_NO_CACHE=1) == [[expected, 7]] * 2


def test_that_holds_for_warmed_code_too(work):
    work.declare(LATE, ONE, UNREAD).install("")
    work.run(sys.executable, "-m", "pkg._clkernels", "warm")
    assert work.python(LOAD) == [["cache", 7]] * 2


@pytest.mark.parametrize(
    "source",
    [
        f"/* TODO */ #warning port kernels/*.cl\n{READS_N}/* the end */",
        f"#if 0\ndon't /* mind\n*/\n#endif\n{READS_N}",
        f"// a comment that goes on ??/\n/*\n{READS_N}// */",
        f"#ifdef __NOT_OUR_COMPILER__\n{UNREAD}#else\n{READS_N}#endif\n",
        "#define JOIN(a, b) a##b\n" + FILL.replace("VALUE", "JOIN(, N)"),
        FILL.replace("VALUE", "\\\nN"),
    ],
    ids=["warning", "apostrophe", "trigraph", "branch", "pasted", "continued line"],
)
def test_code_for_one_value_never_serves_another_that_is_read(work, source):
    work.declare(LATE, ONE, source).install("host")
    expected = work.python(LOAD, CLKERNELS_FORMATS="source", PYOPENCL_NO_CACHE=1)
    assert expected == [["source", 2]] * 2
    assert work.python(LOAD) == expected


def test_a_name_that_pasting_makes_counts_as_read(work):
    source = "#define JOIN(a, b) a##b\n" + FILL.replace("VALUE", "JOIN(SI, ZE)")
    work.declare("late-defines = ['SIZE']", "defines = { SIZE = 1 }", source).install(
        "host"
    )
    code = "answer(outcome(load_kernel('fill', defines={'SIZE': 2})))"
    assert work.python(code) == ["source", 2]
