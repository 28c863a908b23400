"""The manual's examples work, and it covers what the code offers."""

import re
import shlex
import sys
import textwrap

import pytest
from validate_pyproject import api

from benchmarks import chart
from benchmarks.support import environment_with
from setuptools_clkernels import runtime
from setuptools_clkernels.compilers.clang.front_end import MODELLED_FLAGS
from setuptools_clkernels.compilers.nvidia.compiler import DEFAULT_ARCHITECTURES
from setuptools_clkernels.config import KernelSettings, Settings
from setuptools_clkernels.config.model import keys_of
from tests.support import ROOT, require_compiler

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PAGES = {
    path: path.read_text("utf-8")
    for path in (*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")))
}


def blocks(language):
    pattern = rf"^ *```{language}\n(.*?)^ *```"
    found = (re.findall(pattern, text, re.MULTILINE | re.DOTALL) for text in PAGES.values())
    return [textwrap.dedent(block) for page in found for block in page]


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def test_toml_examples_are_valid():
    assert len(blocks("toml")) > 5
    for block in blocks("toml"):
        table = tomllib.loads(block)["tool"].get("clkernels", {})
        assert api.Validator()({"tool": {"clkernels": table}})


def test_examples_run_on_the_manuals_own_configuration(work, cpu):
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


@pytest.mark.parametrize("settings", [Settings, KernelSettings])
def test_the_tables_of_settings_have_a_row_for_each_and_no_other(settings):
    heading = "The project" if settings is Settings else "A kernel"
    section = page("configuration").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\S+)` \|.*\w.* \|$", section, re.MULTILINE)
    assert sorted(rows) == sorted(keys_of(settings))


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("loader", runtime.__all__),
        ("targets", [flag.removeprefix("-cl-std=") for flag in MODELLED_FLAGS]),
        ("targets", [f"sm_{number}" for number in DEFAULT_ARCHITECTURES]),
    ],
)
def test_each_name_is_shown_as_code(name, terms):
    shown = re.findall(r"`(?:-cl-std=)?([^`(\n]+)[^`\n]*`", page(name))
    assert set(terms) - set(shown) == set()


def test_each_option_and_variable_is_documented():
    code = " ".join(f.read_text("utf-8") for f in ROOT.glob("setuptools_clkernels/**/*.py"))
    options = set(re.findall(r'add_argument\(\s*"(--[\w-]+)"', code))
    variables = set(re.findall(r'"(CLKERNELS_[A-Z_]+)"', code))
    assert {"--fail-under", "--for-image"} < options
    assert "CLKERNELS_FORMATS" in variables
    assert options - set(re.findall(r"--[\w-]+", page("cli") + page("loader"))) == set()
    assert (
        variables - set(re.findall(r"\w+", page("configuration") + page("loader"))) == set()
    )


def test_the_picture_shows_the_published_figures():
    assert len(chart.published()) == 6
    assert chart.PICTURE.read_text("utf-8") == chart.of_the_manual()


# These run in a venv that sees our packages, and has no scripts of its own.
MODULES = {"clkernels": "setuptools_clkernels", "pip": "pip", "pytest": "pytest"}
# So that each page takes seconds, and downloads nothing.
SHORTCUTS = {
    "--as all": "--as nvidia",
    "-m build": "-m build --no-isolation --skip-dependency-check",
    "pip install ": "pip install --no-build-isolation --no-deps ",
}


def run_line(work, line, python, **variables):
    """Run a line of the manual as a shell would, on systems that have none too."""
    words = shlex.split(line.removeprefix("$ "))
    while "=" in words[0]:
        variables.update([words.pop(0).split("=", 1)])
    program, *words = [next(work.root.glob(w)) if "*" in w else w for w in words]
    module = [] if program == "python" else ["-m", MODULES[program]]
    arguments = [python if word == "python" else word for word in words]
    if "pytest" in arguments:
        arguments[arguments.index("pytest") :] = [python, "-m", "pytest", "tests"]
    return work.run(python, *module, *arguments, **variables)


def assert_shows(output, expected):
    """Check a command's output against the manual's, in which … stands for any text."""
    pattern = ".*".join(map(re.escape, expected.strip().split("…")))
    assert re.search(pattern, output.replace("\r\n", "\n"), re.S), output


@pytest.mark.parametrize(
    "path",
    ["README", "docs/tutorial-declare", "docs/tutorial-add", "docs/tutorial-pack"],
)
def test_the_tutorial(work, cpu, path):
    require_compiler("nvidia")
    python = environment_with(work.root.parent / "venv", [])
    settings = {"CLKERNELS_TARGETS": "nvidia:sm_90", "PYTHONPATH": ROOT}
    output = ""
    checked = 0
    blocks_of_page = re.findall(
        r'```(\w+)(?: title="(.*?)")?\n(.*?)```', PAGES[ROOT / f"{path}.md"], re.S
    )
    for language, title, text in blocks_of_page:
        if title == "output":
            assert_shows(output, text)
            checked += 1
        elif title:
            work.write({title: text})
        elif language == "console":
            output = ""
            for line in text.splitlines():
                if line.startswith("$ "):
                    for slow, quick in SHORTCUTS.items():
                        line = line.replace(slow, quick)
                    output += run_line(work, line, python, **settings)
                else:
                    assert_shows(output, line)
                    checked += 1
    assert checked


def test_the_packagers_page(work, cpu):
    head = (
        "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'pkg'\nversion = '1'"
    )
    work.declare(head=f"{head}\n[tool.setuptools]\npackages = ['pkg']")
    work.write({"pkg/__init__.py": ""})
    # Its first line installs the plugin, which is here already.
    line = re.findall(r"(?m)^\$ .*", page("packagers"))[1]
    run_line(work, line, sys.executable, PIP_NO_INDEX=1, CLKERNELS_STRICT=1)
    (wheel,) = work.root.glob("dist/*.whl")
    assert work.artifacts(wheel) == []
    elsewhere = type(work)(work.root.parent / "elsewhere")
    assert elsewhere.python("answer(outcome(load_kernel('fill')))", PYTHONPATH=wheel) == [
        "source",
        7,
    ]


def test_troubleshooting_quotes_real_messages():
    code = " ".join(f.read_text("utf-8") for f in ROOT.glob("setuptools_clkernels/**/*.py"))
    code = re.sub(r'"\s+f?"', "", code)
    quoted = re.findall(
        r"^\| `(?!origin|No module)(.*?)`", page("troubleshooting"), re.MULTILINE
    )
    assert len(quoted) > 20
    assert [message for message in quoted if message not in code] == []


def test_links_lead_somewhere():
    assert sum(text.count("](") for text in PAGES.values()) > 50
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([\w-]+))?\)", text):
            file = path.parent / target if target else path
            assert file.exists(), (path, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8").lower())
                anchors = [own.replace("'", "").replace(" ", "-") for own in headings]
                assert anchor in anchors, (path, anchor)
