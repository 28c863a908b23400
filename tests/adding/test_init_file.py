"""Tests where the call goes in an `__init__.py`, and that nothing else changes."""

import ast
import codecs

import pytest

from setuptools_clkernels.adding.init_file import with_call

CALL = with_call(b"")
# Each is what must stay before the call, and what must follow it.
MODULES = [
    ("", "import os\n"),
    ("#!/usr/bin/env python\n# A licence.\n\n", "x = 1\n"),
    ('"""The\ndocstring é."""\n', "x = 'é'\n"),
    ('("one"\n "docstring")\n', "(x) = 1\n"),
    ("'doc'\nfrom __future__ import (\n    annotations,\n)  # why\n\n", "import os\n"),
    ("from __future__ import division; import os\n", "from os import path\n"),
    ("from __future__ \\\n    import division\n", "@staticmethod\ndef f(): 'doc'\n"),
    ("\f\n", "if True:\n\t'no docstring'\n"),
    ("r'''doc\\\n'''\n", ""),
]


@pytest.mark.parametrize(("head", "tail"), MODULES)
def test_the_call_follows_the_docstring_and_future_imports(head, tail):
    for line_end in (b"\n", b"\r\n", b"\r"):
        for encoding in ("utf-8", "utf-8-sig", "latin-1"):
            cookie = "# coding: latin-1\n" if encoding == "latin-1" else ""
            first = (cookie + head).encode(encoding).replace(b"\n", line_end)
            last = tail.encode(encoding).removeprefix(codecs.BOM_UTF8)
            last = last.replace(b"\n", line_end)
            result = with_call(first + last)
            assert result == first + CALL.replace(b"\n", line_end) + last
            compile(result, "__init__.py", "exec")
            docstring = ast.get_docstring(ast.parse(first + last))
            assert ast.get_docstring(ast.parse(result)) == docstring


@pytest.mark.parametrize("source", [b'"""doc"""', b"# a comment"])
def test_a_last_line_gets_its_line_end(source):
    assert with_call(source) == source + b"\n" + CALL


def test_the_second_byte_of_a_character_is_not_read_as_a_backslash():
    head = '# coding: shift_jis\n"""表"""\n'.encode("shift_jis")
    assert with_call(head + b"x = 1\n") == head + CALL + b"x = 1\n"


def test_the_rest_may_be_written_for_another_python():
    assert with_call(b"'doc'\nprint 'a'\n$ '").startswith(b"'doc'\n" + CALL)
