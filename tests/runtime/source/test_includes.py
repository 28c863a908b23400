"""A flattened program must preprocess, in a real clang, to what the original does."""

import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setuptools_clkernels.config import load_project
from setuptools_clkernels.errors import ConfigError
from setuptools_clkernels.project.inputs import read_inputs
from setuptools_clkernels.runtime import limits
from setuptools_clkernels.runtime.errors import SourceError
from setuptools_clkernels.runtime.source import includes, sources
from setuptools_clkernels.runtime.source.options import from_defines
from tests.support import Workspace, require_compiler


def flatten(files, defines=None):
    main = [sources.SourceFile("main.cl", files["main.cl"])]
    options = from_defines(defines or {})
    text = includes.expand(main, options, sources.search(["inc"], files.get)).text
    return includes.compilable(text, options)


@pytest.fixture(scope="module")
def assert_same_meaning():
    zig = require_compiler("spirv").clang.zig

    def preprocess(files, arguments):
        with tempfile.TemporaryDirectory() as folder:
            Workspace(Path(folder)).write(
                {name: text.encode() for name, text in files.items()}
            )
            command = [
                zig,
                "clang",
                "-xc",
                "-E",
                "-P",
                "-w",
                "-Iinc",
                *arguments,
                "main.cl",
            ]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return done.stdout.split() if done.returncode == 0 else None

    def check(files, defines=None):
        flat = {"main.cl": flatten(files, defines)}
        given = [f"-D{name}={value}" for name, value in (defines or {}).items()]
        results = []
        for device in ([], ["-DDEVICE"]):  # unknown when flattening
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
        '/* x */ # /* y\n */ inc\\\nlude "a.h"\n%:include "b.h"\n__LINE__',
        '#if __has_include("a.h") && !__has_include(<no.h>)\nyes\n#endif',
        '#ifdef DEVICE\n#define H "a.h"\n#else\n#define H <c.h>\n#endif\n#include H\n__LINE__',
        '#define H "a.h"\n#include H\n#undef H\n#define H "b.h"\n#include H',
        STRINGS + "#include S(NAME.h)",
        STRINGS + '#define x_b "b.h"\n#include CAT(x_, NAME)',
        "#include QUOTED",
        '#line 100\n#if 1\n#endif\n__LINE__\n#line 7 "x"\n#include "a.h"\n__LINE__ __FILE__',
    ],
)
def test_forms_of_include(assert_same_meaning, main):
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
def test_any_web_of_guarded_headers(assert_same_meaning, headers, main, data):
    files = {
        f"{name}.h": wrapper.format(name, f"in_{name}\n{body}\nout_{name}")
        for name, (wrapper, body) in zip("ABC", headers, strict=True)
    }
    between = data.draw(st.sampled_from(["", "#undef A_H", "#define B_H"]))
    assert all(assert_same_meaning({"main.cl": f"x\n{between}\n{main}\n{main}", **files}))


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
        file.truncate(limits.SOURCE_BYTES + 1)
    with pytest.raises(SourceError, match="limit of 16 MiB"):
        sources.read_source(tmp_path / "big.cl")


@pytest.mark.parametrize("way", ["dots", "absolute", "link"])
def test_a_header_outside_the_project_is_refused(work, way):
    secret = work.root.parent / "secret.h"
    secret.write_text("#define VALUE 1")
    name = {"dots": "../../secret.h", "absolute": secret.as_posix(), "link": "link.h"}[way]
    work.declare(source=f'#include "{name}"\n')
    if way == "link":
        (work / "cl/link.h").symlink_to(secret)
    with pytest.raises(ConfigError, match=r"outside the project|absolute path"):
        read_inputs(load_project(work.root))


def test_a_declared_folder_may_be_outside_but_the_sdist_warns(work):
    (work.root.parent / "common.h").write_text("")
    work.declare("", "include-dirs = ['..']", "#include <common.h>")
    inputs = read_inputs(load_project(work.root))
    assert inputs.sdist_files == ["cl/fill.cl"]
    assert "../common.h is outside the project" in inputs.sdist_warnings[0]


def test_utf16_is_refused_by_name(work):
    work.declare(source="kernel".encode("utf-16"))
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        read_inputs(load_project(work.root))
