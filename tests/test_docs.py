"""The manual's examples work, and it covers what the code offers."""

import re
import shlex
import sys
import textwrap

import pytest
from validate_pyproject import api

from setuptools_clkernels import runtime
from setuptools_clkernels.compilers.clang.front_end import MODELLED_FLAGS
from setuptools_clkernels.config import Kernel, Settings
from setuptools_clkernels.config.model import keys_of
from tests.support import ROOT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PAGES = {
    path: path.read_text("utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}


def blocks(language):
    pattern = rf"^ *```{language}\n(.*?)^ *```"
    found = (re.findall(pattern, text, re.MULTILINE | re.DOTALL) for text in PAGES.values())
    return [textwrap.dedent(block) for page in found for block in page]


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def test_toml_examples_are_valid():
    for block in blocks("toml"):
        table = tomllib.loads(block)["tool"].get("clkernels", {})
        assert api.Validator()({"tool": {"clkernels": table}})


def test_examples_run_on_the_manuals_own_configuration(work, pocl):
    full = next(block for block in blocks("toml") if "blur" in block)
    kernels = "kernel void sort(global T *x) {} kernel void merge(global T *x) {}"
    work.write({"pyproject.toml": full, "cl/blur.cl": "kernel void blur() {}"})
    work.write({"cl/common.cl": "", "cl/sort.cl": kernels, "cl/include/unused.h": ""})
    work.build("host", into="mypkg")
    assert len(blocks("python")) >= 3
    for block in blocks("python"):
        work.run(sys.executable, "-c", block)
    commands = re.findall(
        r"^\$ clkernels (build .*)", "".join(blocks("console")), re.MULTILINE
    )
    for command in commands:
        work.cli(*shlex.split(command))
    assert len(list(work.root.glob("prebuilt/*.zip"))) == len(commands) > 0


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("configuration", [*keys_of(Settings), *keys_of(Kernel)]),
        ("loader", runtime.__all__),
        ("targets", [flag.removeprefix("-cl-std=") for flag in MODELLED_FLAGS]),
    ],
)
def test_everything_is_documented(name, terms):
    assert [term for term in terms if term not in page(name)] == []


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([\w-]+))?\)", text):
            file = path.parent / target if target else path
            assert file.exists(), (path, target)
            if anchor:
                heading = "# " + anchor.replace("-", " ") + "\n"
                assert heading in file.read_text("utf-8").lower(), (path, anchor)
