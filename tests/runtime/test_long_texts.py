"""The loader reads a text correctly, however long its comments are or however many its parts."""

import pytest

from setuptools_clkernels.runtime.expansion import includes
from setuptools_clkernels.runtime.folders import FOLDER_MARK, without_folders
from setuptools_clkernels.runtime.late import take_from_text
from setuptools_clkernels.runtime.options import Options
from setuptools_clkernels.runtime.source import SourceFile, has_same_headers


@pytest.mark.parametrize("filler", ["a", " ", "/", "-/"])
def test_a_path_after_a_comment_of_100_kb(filler):
    long_line = filler * (100_000 // len(filler))
    marked = without_folders(f"/* {long_line}\n/home/alice/model.c */ int a = 8/b/c;")
    assert marked.endswith(f"\n{FOLDER_MARK}model.c */ int a = 8/b/c;")


def test_only_the_named_defines_lose_their_values():
    others = "".join(f"#define N{number} {number}\n" for number in range(1000))
    text = f"#define N 4\n{others}# define  M\t-1.5f // N\n#define N(x) 2\n"
    blank, slots = take_from_text(text, ["M", "N", "ABSENT"])
    assert slots == [("N", "4"), ("M", "-1.5f")]
    assert blank == f"#define N \0\n{others}# define  M\t\0 // N\n#define N(x) 2\n"


def test_each_of_many_headers_must_be_the_same_file():
    def finder(links):
        return lambda _includer, name: SourceFile(links.get(name, name), "int a;")

    text = "".join(f"#include <{number}.h>\n" for number in range(1000))
    links = {"<999.h>": "<7.h>"}
    searches = includes.expand([SourceFile("", text)], Options(), finder(links)).searches
    assert has_same_headers(searches, finder(links))
    assert not has_same_headers(searches, finder({"<999.h>": "<8.h>"}))
    assert not has_same_headers(searches, finder({}))
