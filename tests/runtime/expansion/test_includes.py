"""A program with its headers written in must preprocess to the same code as the original.

The tests compare the two with a real clang.
"""

import os
import random
import subprocess
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setuptools_clkernels.build.distributions import sdist_files
from setuptools_clkernels.config import load_project
from setuptools_clkernels.errors import ConfigError
from setuptools_clkernels.project.inputs import read_inputs
from setuptools_clkernels.runtime.errors import SourceError
from setuptools_clkernels.runtime.expansion import includes
from setuptools_clkernels.runtime.options import from_defines
from setuptools_clkernels.runtime.source import (
    SHARED_START,
    SOURCE_BYTES,
    SourceFile,
    compilable,
    read_source,
    search,
)
from tests.support import FILL, Workspace, needs_links, require_compiler, script

SEEDS = int(os.environ.get("INCLUDE_SEEDS", 80))


def flatten(files, defines=None, folder=None):
    """Return the text of `main.cl` with its headers from `files` written in."""
    main = [SourceFile("main.cl", files["main.cl"])]
    options = from_defines(defines or {})
    text = includes.expand(main, options, search(["inc"], files.get)).text
    return compilable(text, options, folder, is_cwd=True)


@pytest.fixture(scope="module")
def assert_same_meaning():
    """A function that checks that `main.cl` preprocesses alike before and after flattening.

    The function returns the words of the output without and with the macro DEVICE.
    Each of the two is None if clang found an error.
    """
    zig = require_compiler("spirv").clang.zig

    def preprocess(files, arguments):
        with tempfile.TemporaryDirectory() as folder:
            contents = {name: text.encode() for name, text in files.items()}
            Workspace(Path(folder)).write(contents)
            command = [zig, "clang", "-xcl", "-cl-no-stdinc", "-E", "-P", "-w", "-Iinc"]
            command += [*arguments, "main.cl"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return done.stdout.split() if done.returncode == 0 else None

    def check(files, defines=None):
        with tempfile.TemporaryDirectory() as folder:
            flat = {"main.cl": flatten(files, defines, Path(folder))}
            flat.update((file.name, file.read_text()) for file in Path(folder).iterdir())
        given = [f"-D{name}={value}" for name, value in (defines or {}).items()]
        results = []
        for device in ([], ["-DDEVICE"]):  # flattening does not know this macro
            results.append(preprocess(files, given + device))
            assert preprocess(flat, given + device) == results[-1]
        return results

    return check


GUARDED = "#ifndef {0}_H\n#define {0}_H\n{1}\n#endif\n"
STRINGS = "#define S_(x) #x\n#define S(x) S_(x)\n#define CAT_(a, b) a##b\n"
STRINGS += "#define CAT(a, b) CAT_(a, b)\n"
HEADERS = {
    "a.h": "A __LINE__",
    "b.h": "B\n",
    "inc/c.h": '#include "d.h"\nC',
    "inc/d.h": "D",
}


@pytest.mark.parametrize(
    "main",
    [
        '#include "a.h"\n__LINE__ \n#include <c.h>\n#include "inc/../b.h"\n__LINE__',
        '#ifdef DEVICE\n#include "a.h"\n#else\n#include "b.h"\n#endif\n__LINE__',
        '#if 0\n#include "missing.h"\n#endif\n__LINE__',
        '// #include "a.h"\n/*\n#include "a.h"\n*/ "#include <c.h>"\n#include "b.h" // c',
        '#warning from cl/*.cl\n#include "a.h"\n/* c */',
        '/* x */ # /* y\n */ inc\\\nlude "a.h"\n%:include "b.h"\n__LINE__',
        '#if __has_include("a.h") && !__has_include(<no.h>)\nyes\n#endif',
        '#ifdef DEVICE\n#define H "a.h"\n#else\n#define H <c.h>\n#endif\n#include H\n__LINE__',
        '#define H "a.h"\n#include H\n#undef H\n#define H "b.h"\n#include H',
        STRINGS + "#include S(NAME.h)",
        STRINGS + '#define x_b "b.h"\n#include CAT(x_, NAME)',
        "#include QUOTED",
        '#include "b.h"\n#ifdef DEVICE\n#include "a.h"\n#elif __LINE__ == 4\nyes\n#endif\nx',
        '#define AT(n) __LINE__ == n\n#if 0\n#include "a.h"\n#if 1\n#endif\n#elif AT(7)\nno\n'
        "#elif 0 || \\\n AT(9)\nyes\n#else\nneither\n#endif\n__LINE__",
        '#line 100\n#if 1\n#endif\n__LINE__\n#line 7 "x"\n#include "a.h"\n__LINE__ __FILE__',
    ],
)
def test_each_form_of_include_keeps_its_meaning(assert_same_meaning, main):
    defines = {"NAME": "b", "QUOTED": '"a.h"'}
    assert all(assert_same_meaning({"main.cl": main, **HEADERS}, defines))


def test_a_header_may_include_itself_once(assert_same_meaning):
    header = '#ifndef AGAIN\n#define AGAIN\n#include "x.h"\nouter\n#else\ninner\n#endif'
    files = {"main.cl": '#include "x.h"', "x.h": header}
    assert assert_same_meaning(files)[0] == ["inner", "outer"]


def test_pragma_once_under_a_condition(assert_same_meaning):
    header = "#ifdef DEVICE\n#pragma once\n#endif\nx"
    files = {"main.cl": '#include "x.h"\n#include "x.h"', "x.h": header}
    assert assert_same_meaning(files) == [["x", "x"], ["x"]]


def test_pragma_once_holds_only_from_its_line_on(assert_same_meaning):
    header = 'x\n#ifndef AGAIN\n#define AGAIN\n#include "x.h"\n#endif\ny\n#pragma once'
    files = {"main.cl": '#include "x.h"\n#include "x.h"', "x.h": header}
    assert assert_same_meaning(files)[0] == ["x", "x", "y", "y"]


def test_a_cycle_without_guards_is_an_error():
    files = {"main.cl": '#include "x.h"', "x.h": '#include "x.h"'}
    assert "'x.h' includes itself" in flatten(files)


STATEMENTS = st.lists(
    st.builds(
        str.format,
        st.sampled_from(
            [
                '#include "{0}.h"',
                '#include "{0}.h"\nat __LINE__',
                '#ifdef DEVICE\n#include "{0}.h"\n#endif',
                '#ifndef DEVICE\n#include "{0}.h"\n#else\n#include "{1}.h"\n#endif',
            ]
        ),
        st.sampled_from("ABC"),
        st.sampled_from("ABC"),
    ),
    max_size=3,
).map("\n".join)
WRAPPERS = st.sampled_from([GUARDED, "#pragma once\n{1}"])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(WRAPPERS, STATEMENTS), min_size=3, max_size=3),
    STATEMENTS,
    st.data(),
)
def test_guarded_headers_may_include_each_other_in_any_way(
    assert_same_meaning, headers, main, data
):
    files = {
        f"{name}.h": wrapper.format(name, f"in_{name}\n{body}\nout_{name}")
        for name, (wrapper, body) in zip("ABC", headers, strict=True)
    }
    between = data.draw(st.sampled_from(["", "#undef A_H", "#define B_H"]))
    assert all(assert_same_meaning({"main.cl": f"x\n{between}\n{main}\n{main}", **files}))


CONDITIONS = [
    "if DEVICE",
    "ifdef DEVICE",
    "ifndef DEVICE",
    "if 0",
    "if 1",
    "ifdef M",
    "if M == 2",
    'if __has_include("B.h")',
    "if defined(A_H) || __LINE__ > 6",
    "if __COUNTER__ % 2",
]
# The branches that may follow an `#if`.
LATER_BRANCHES = [
    [],
    ["#else"],
    ["#elif M", "#else"],
    ["#elif __LINE__ % 2", "#else"],
    ["#elif __LINE__ % 3 == 1 || M", "#else"],
]
LINES = [
    "at __LINE__",
    "count __COUNTER__",
    "use M N",
    "__OPENCL_C_VERSION__ __STDC__",
    "",
    "#define M 1",
    "#undef M",
    "#undef M\n#define M \\\n 2",
    "#undef A_H",
    "#define B_H",
    '#pragma push_macro("M")',
    '#pragma pop_macro("M")',
    "#pragma unroll",
    "#",
    "#warning w",
    '#pragma push_macro("C_H")',
    '#pragma pop_macro("C_H")',
    "#line 40",
    '# 7 "other"',
    '/* #include "A.h"\n#endif */ x',
    '// \\\n#include "A.h"',
    '"/*" \'"\' "\\"" y',
    "??=define N 3",
    '%:include "C.h"',
    "# /*\n*/ inc\\\nlude <D.h> // c",
    "#pragma once",
    *(f'#include "{name}.h"' for name in "ABCABC"),
]
# Most of these make the program invalid, or impossible to flatten.
RARE_LINES = [
    "#endif",
    "#if 1",
    "#else",
    "/* open",
    "#error stop",
    '#include "none.h"',
    "#include H",
    "__INCLUDE_LEVEL__",
    "#line M",
    '#undef H\n#define H "B.h"\n#include H',
]


# The ways to protect a header from being included twice. {0} is its name and {1} its body.
HEADER_FORMS = [
    GUARDED,
    GUARDED,
    "#pragma once\n{1}",
    GUARDED + "#pragma once",
    "a\n#ifndef {0}_H\n#define {0}_H\n{1}\n#endif\nb\n#pragma once",
]


def random_lines(chooser, depth=0):
    """Yield a few random lines, some of them inside nested `#if` blocks."""
    for _ in range(chooser.randrange(5)):
        if depth < 2 and chooser.random() < 0.3:
            yield f"#{chooser.choice(CONDITIONS)}"
            for branch in [*chooser.choice(LATER_BRANCHES), "#endif"]:
                yield from random_lines(chooser, depth + 1)
                yield branch
        else:
            yield chooser.choice(RARE_LINES if chooser.random() < 0.02 else LINES)


def random_tree(seed):
    """Return the texts of a random program and its four headers, by path."""
    chooser = random.Random(seed)
    files = {}
    for name in ("main.cl", "A.h", "B.h", "C.h", "inc/D.h"):
        letter = name[-3]
        body = "\n".join([f"in_{letter}", *random_lines(chooser), *random_lines(chooser)])
        forms = ["{1}"] if name == "main.cl" else HEADER_FORMS
        files[name] = chooser.choice(forms).format(letter, body)
    return files


@pytest.mark.parametrize("is_shared", [False, True])
def test_random_trees_with_every_directive(assert_same_meaning, monkeypatch, is_shared):
    if is_shared:
        monkeypatch.setattr(includes, "_REPEATED_BYTES", -(10**6))
    valid = 0
    for seed in range(SEEDS):
        try:
            valid += all(assert_same_meaning(random_tree(seed)))
        except SourceError as refusal:
            assert "not supported" in str(refusal) or "as well" in str(refusal)  # noqa: PT017
        except AssertionError as difference:
            raise AssertionError(f"seed {seed}") from difference
    assert valid > SEEDS / 5  # the other programs are invalid, or were refused


def chain_of_headers(count):
    """Return a program in which each header includes the next three inside `#ifdef`.

    Writing a copy for each `#include` would make the text grow exponentially.
    """
    files = {"main.cl": '#include "h0.h"\n__LINE__'}
    for n in range(count):
        later = range(n + 1, min(n + 4, count))
        body = "".join(f'#ifdef DEVICE\n#include "h{m}.h"\n#endif\n' for m in later)
        files[f"h{n}.h"] = GUARDED.format(
            f"H{n}", f"{body}constant int v{n} = {n} + __LINE__;"
        )
    return files


def test_headers_that_include_each_other_under_conditions(assert_same_meaning, tmp_path):
    assert all(assert_same_meaning(chain_of_headers(25)))
    assert len(flatten(chain_of_headers(60), folder=tmp_path)) < 60 * 1000


@pytest.mark.parametrize(("targets", "expected"), [("spirv", "spirv"), ("host", "native")])
def test_a_text_that_includes_itself_builds_offline_and_from_source(
    work, intel, targets, expected
):
    files = {f"cl/{name}": text for name, text in chain_of_headers(25).items()}
    work.declare("", "defines = { DEVICE = 1, VALUE = 'v24' }", '#include "h0.h"\n' + FILL)
    work.write(files).build(targets, CLKERNELS_STRICT=1)
    index = work.index()
    stored_text = index.read(next(index.programs()).text).decode()
    assert stored_text.startswith(SHARED_START)
    code = "answer(outcome(load_kernel('fill')))"
    assert work.python(code, CLKERNELS_FORMATS=expected) == [expected, 27]
    assert work.python(code, CLKERNELS_FORMATS="source") == ["source", 27]


# Each function makes a text of about n characters.
LARGE = {
    "redefinitions": lambda n: "".join(
        f"#define V {i}\n#undef V\n" for i in range(n // 24)
    ),
    "spaces": lambda n: f"#define A{' ' * n}1{' ' * n}\n{' ' * n}x",
    "one definition": lambda n: f"#define A {'1,' * (n // 2)}",
    "escapes": lambda n: '#define A "' + '\\"' * (n // 2),
    "comments": lambda n: "/**/ " * (n // 5) + "/*" * (n // 2),
    "splices": lambda n: "#define A " + "x\\\n" * (n // 3),
    "nesting": lambda n: '#if 1\n#include "a.h"\n' * (n // 200) + "#endif\n" * (n // 200),
}


@pytest.mark.parametrize("kind", LARGE)
def test_large_input_takes_bounded_memory(kind):
    """This also checks the time: a quadratic algorithm would not finish at this size."""
    files = {"main.cl": '#include "a.h"\n' + LARGE[kind](400_000), "a.h": "#pragma once"}
    tracemalloc.start()
    try:
        assert len(flatten(files)) >= len(files["main.cl"]) / 2
        assert tracemalloc.get_traced_memory()[1] < 100 * len(files["main.cl"])
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("header", ["#endif", "#if 1", "#else", "/* open"])
def test_a_header_that_is_not_closed_is_an_error_where_it_is_used(
    assert_same_meaning, header
):
    main = '#define H "x.h"\n#ifdef DEVICE\n#include H\n#endif\nok'
    assert assert_same_meaning({"main.cl": main, "x.h": header}) == [["ok"], None]


@needs_links
def test_dot_dot_after_a_link_starts_from_the_links_target(capsys, work, pocl):
    source = '#include "inc/a.h"\n#include "../vendor/lib/inc/a.h"\n' + FILL
    work.declare("", "", source).write(
        {
            "vendor/lib/inc/a.h": '#pragma once\n#include "../config.h"\nconstant int once = 1;',
            "vendor/lib/config.h": "#define VALUE 5",
            "cl/config.h": "#define VALUE 6",
        }
    )
    (work / "cl/inc").symlink_to("../vendor/lib/inc")
    work.build("host", CLKERNELS_STRICT=1)
    found = work.python(script("expansion/build_in_four_ways"))
    assert found == [["source", 5], ["native", 5], ["native", 5], ["source", 5]]
    sdist_files(read_inputs(load_project(work.root)))
    assert "an sdist keeps none" in capsys.readouterr().err


def test_guarded_headers_that_all_include_each_other_stay_small():
    every = "".join(f'#include "H{n}.h"\n' for n in range(40))
    files = {f"H{n}.h": GUARDED.format(f"H{n}", every + "body") for n in range(40)}
    assert flatten({"main.cl": every, **files}).count("body") == 40


def test_limits_on_depth_size_and_computed_names(tmp_path):
    chain = {f"{n}.h": f'#include "{n + 1}.h"' for n in range(100)}
    with pytest.raises(SourceError, match="limit of 64 includes"):
        flatten({"main.cl": '#include "0.h"', **chain})
    doubling = {f"{n}.h": f'#include "{n + 1}.h"\n' * 2 + "x" * 9999 for n in range(30)}
    with pytest.raises(SourceError, match="limit of 16 MiB"):
        flatten({"main.cl": '#include "0.h"', **doubling})
    macros = "".join(f"#define M{n} M{n + 1} M{n + 1}\n" for n in range(40))
    with pytest.raises(SourceError, match="too many possible expansions"):
        flatten({"main.cl": macros + "#include M0"})
    with (tmp_path / "big.cl").open("wb") as file:
        file.truncate(SOURCE_BYTES + 1)
    with pytest.raises(SourceError, match="limit of 16 MiB"):
        read_source(tmp_path / "big.cl")


@pytest.mark.parametrize(
    "way",
    [
        "dots",
        pytest.param("absolute", marks=pytest.mark.windows),
        pytest.param("link", marks=needs_links),
    ],
)
def test_a_header_outside_the_project_is_refused(work, way):
    secret = work.root.parent / "secret.h"
    secret.write_text("#define VALUE 1")
    name = {"dots": "../../secret.h", "absolute": secret.as_posix(), "link": "link.h"}[way]
    work.declare(source=f'#include "{name}"\n')
    if way == "link":
        (work / "cl/link.h").symlink_to(secret)
    expected = "absolute path" if way == "absolute" else "outside the project"
    assert expected in work.build("spirv", status=1)


def test_a_declared_folder_may_be_outside_but_the_sdist_warns(work, capsys):
    (work.root.parent / "common.h").write_text("")
    work.declare("", "include-dirs = ['..']", "#include <common.h>")
    inputs = read_inputs(load_project(work.root))
    assert sdist_files(inputs) == ["cl/fill.cl"]
    assert "../common.h is outside the project" in capsys.readouterr().err


def test_a_utf16_file_is_refused_with_advice(work):
    work.declare(source="kernel".encode("utf-16"))
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        read_inputs(load_project(work.root))
