"""A define that a program cannot read does not count."""

import random
import subprocess

import pytest

from setuptools_clkernels.runtime.options import parse, words_in
from setuptools_clkernels.runtime.source import code_of
from tests.support import FILL, needs_the_drivers_world, require_compiler

PASTE = "#define JOIN(a, b) a ## b\n"


@pytest.mark.parametrize(
    ("text", "given", "read"),
    [
        ("int x = N;", "-DN=1 -DMESH=2", "N"),
        ("int NUMBER; // N\n/* M */", "-DN=1 -DM=2", ""),
        ("int x = ME\\\nSH;", "-DMESH=2", "MESH"),
        ("int x = ME\\\f\nSH;", "-DMESH=2", "MESH"),
        ("#warning from cl/*.cl\nA /* B */", "-DA -DB", "A"),
        (" # pragma mark cl/*.cl\nA /* B */", "-DA -DB", "A"),
        ("#define S(warning) #warning /* B\n*/ A", "-DA -DB", "A"),
        ('_Pragma("unroll N")', "-DN=2", "N"),
        ("A", "-DA=B -DB=(C+1) -DC=1 -DD=A", "A B C"),
        ("F(1)", "-DF(x)=G(x) -DG(x)=x -DH(x)=x", "F(x) G(x)"),
        ("SIZE_ X", "-DSIZE_X=1", ""),
        (PASTE + "JOIN(SIZE_, X)", "-DSIZE_X=1 -DSIZE_Y=2 -DMESH=3", "SIZE_X"),
        (PASTE + "JOIN(SIZE_, AXIS)", "-DAXIS=Y -DSIZE_Y=2 -DSIZE_Z=3", "AXIS SIZE_Y"),
        (PASTE + "JOIN(AT, __LINE__)", "-DAT2=1", "AT2"),
        (PASTE + "JOIN(T_, UINT_MAX)", "-DT_0xffffffffU=1", "T_0xffffffffU"),
        (PASTE + "JOIN(W_, __INT16_TYPE__)", "-DW_short=1 -DW_other=1", "W_short"),
        (PASTE + "JOIN(W_, sin)", "-DW__cl_sin=1", "W__cl_sin"),
        ("int x = MY__INT8_C;", "-DMY__INT8_C=1", "MY__INT8_C"),
        ("__UINT32_C(N)", "-DNU=1 -DMU=1", "NU"),
        ("J(A, B)", "-DJ(x,y)=x##y -DAB=1", "AB J(x,y)"),
        ("#define J(a, b) a %:%: b\nJ(A, B)", "-DAB=1", "AB"),
        ("#define J(a, b) a ??=??= b\nJ(A, B)", "-DAB=1", "AB"),
        # A driver's headers read these.
        (
            "float4 x;",
            "-Dfloat=double -Dcl_khr_fp16 -D__FAST -Dn",
            "__FAST cl_khr_fp16 float",
        ),
    ],
)
def test_which_defines_are_read(text, given, read):
    options, _ = parse(given)
    kept = options.read_by(words_in(code_of(text)[0]))
    assert [name for name, _ in kept.defines] == read.split()


def test_dropping_them_never_changes_what_clang_preprocesses():
    def preprocessed(text, options):
        command = [zig, "clang", "-xcl", "-cl-no-stdinc", "-E", "-P", "-w", "-"]
        command += options.define_arguments()
        return subprocess.check_output(command, input=text, text=True).split()

    zig = require_compiler("spirv").clang.zig
    names, generator = ["A", "B", "AB", "BA", "A1", "ABA", "C"], random.Random(1)
    head = "#define J(x, y) x ## y\n#define K(x, y) J(x, y)\n"
    dropped = 0
    for _ in range(40):
        uses = [
            generator.choice(["{}", "J({}, {})", "K({}, {})", "/* {} */"]).format(
                *generator.choices(names, k=2)
            )
            for _ in range(2)
        ]
        text = " ".join(uses)
        text = head + text if "(" in text else text
        given = [
            f"-D{n}={generator.choice([*names, '1'])}" for n in generator.sample(names, 5)
        ]
        options, _ = parse(" ".join(given))
        kept = options.read_by(words_in(code_of(text)[0]))
        dropped += len(options.defines) - len(kept.defines)
        assert preprocessed(text, kept) == preprocessed(text, options), (text, given)
    assert dropped > 40


CODE = """
    text = open("cl/fill.cl").read()
    def both(**defines):
        options = ["-Icl", *(f"-D{name}={value}" for name, value in defines.items())]
        by_text = outcome(Program(default_context(), text).build(options).fill)
        assert by_text[1] == value_of(by_name := load_kernel("fill", defines=defines))
        return [origin(by_name).format, *by_text]
"""


@pytest.mark.parametrize(
    ("target", "before", "best"),
    [("host", "", "native"), ("spirv", "", "spirv"), ("", "warm()", "cache")],
)
def test_a_program_is_found_for_any_value_in_every_format(
    work, intel, target, before, best
):
    work.declare("", "defines = { IN_HEADER = 7, MESH = 100 }", f'#include "h.h"\n{FILL}')
    work.write({"cl/h.h": "#define VALUE IN_HEADER"}).install(target)
    found = work.python(
        CODE
        + f"""
    {before}
    answer([both(IN_HEADER=7, MESH=5), both(IN_HEADER=7, NEW=1), both(IN_HEADER=8, MESH=100)])
    """,
        CLKERNELS_CACHE_DIR=work / "cache",
        CLKERNELS_FORMATS=f"{best},source",
    )
    assert found == [[best, best, 7], [best, best, 7], ["source", "source", 8]]


@pytest.mark.parametrize(("target", "other"), [("spirv", "spirv"), ("host", "source")])
def test_beside_late_defines_whether_those_are_read_or_not(work, intel, target, other):
    kernel = "defines = { A = 1, VALUE = 7, Z = 1 }\nlate-defines = ['A', 'VALUE']"
    work.declare("", kernel).install(target)
    found = work.python(
        CODE
        + "\n    answer(both(A='x', VALUE=7, Z=2), both(VALUE=8, Z=3), both(A=4, VALUE=9))",
        PYOPENCL_NO_CACHE=1,
    )
    best = "native" if target == "host" else target
    assert found == [[best, best, 7], [other, other, 8], [other, other, 9]]


def test_a_define_that_chooses_a_header_is_read(work, intel):
    kernel = "defines = { WHICH = '<a.h>' }\ninclude-dirs = ['cl']\nheaders = ['cl/*.h']"
    work.declare("", kernel, f"#include WHICH\n{FILL}")
    work.write({"cl/a.h": "#define VALUE 1", "cl/b.h": "#define VALUE 2"}).install("host")
    found = work.python(
        CODE + "\n    answer(both(WHICH='<a.h>', N=1), both(WHICH='<b.h>'))"
    )
    assert found == [["native", "native", 1], ["source", "source", 2]]


def test_one_text_with_two_headers_reads_the_defines_of_either(work, intel):
    other = (
        "[tool.clkernels.kernels.other]\nsources = ['cl/fill.cl']\ninclude-dirs = ['other']"
    )
    work.declare("", f"include-dirs = ['cl']\n{other}", f"#include <h.h>\n{FILL}")
    headers = {"cl/h.h": "#ifdef N\n#define VALUE N\n#else\n#define VALUE 1\n#endif"}
    work.write({**headers, "other/h.h": "#define VALUE 2"}).install("host")
    found = work.python(CODE + "\n    answer(both(), both(N=5))")
    assert found == [["native", "native", 1], ["source", "source", 5]]


@needs_the_drivers_world
def test_a_drivers_variable_may_read_for_the_program(work, pocl, monkeypatch):
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-DVALUE=MESH")
    work.declare("", "defines = { MESH = 7 }").install("host")
    found = work.python(CODE + "\n    answer(both(MESH=7, N=1), both(MESH=8))")
    assert found == [["native", "native", 7], ["source", "source", 8]]
