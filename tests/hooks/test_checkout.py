"""Tests a checkout after `clkernels init`: not built, and built in place."""

import shutil
import sys
from importlib import resources

import pytest

from tests.hooks.projects import BACKENDS, LOAD, build, install, names_in, project
from tests.support import (
    FILL,
    Workspace,
    require,
    require_module,
    script,
)

NO_PLUGIN = "import sys; sys.modules['setuptools_clkernels'] = None"


@pytest.fixture
def checkout(work, cpu):
    """A project on which `clkernels init` has run, and which is not built."""
    project(work, settings="targets = ['host']").cli("init")
    return work


def test_an_unbuilt_checkout_uses_the_current_source_files(checkout):
    assert checkout.python(LOAD, PYTHONPATH="src") == ["source", 7]
    checkout.write({"cl/in/h.h": "#define VALUE 8"})
    assert checkout.python(LOAD, PYTHONPATH="src") == ["source", 8]


def test_a_checkout_without_the_plugin_still_imports_and_builds_texts(checkout):
    checkout.write({"src/sitecustomize.py": NO_PLUGIN})
    code = script("hooks/without_the_plugin")
    result, message = checkout.python(code, PYTHONPATH="src", TEXT=FILL)
    assert result == ["source", 3]
    assert "pip install -e ." in message


def test_a_package_that_was_built_without_the_plugin_says_so(checkout):
    shutil.copytree(checkout / "src/pkg", checkout / "site/pkg")
    checkout.write({"site/pkg-1.dist-info/METADATA": ""})
    code = "import pkg._clkernels as k; k.load_kernel('fill')"
    output = checkout.run(sys.executable, "-c", code, status=1, PYTHONPATH="site")
    assert output.endswith("this package was built without setuptools-clkernels\n")


def test_our_files_pass_ruff_and_check_wheel_contents(checkout):
    require_module("ruff")
    require_module("check_wheel_contents")
    file = "src/pkg/_clkernels/__init__.py"
    for command in (["check"], ["format", "--check"]):
        checkout.run(sys.executable, "-m", "ruff", *command, "--isolated", file)
    wheel = build(checkout, "--wheel", "--skip-dependency-check", CLKERNELS_TARGETS="spirv")
    assert "OK" in checkout.run(sys.executable, "-m", "check_wheel_contents", wheel)


@pytest.mark.skipif(
    not resources.files("pyopencl").joinpath("py.typed").is_file(),
    reason="this pyopencl has no types",
)
def test_an_unbuilt_checkout_type_checks(checkout):
    require_module("mypy")
    use = "from ._clkernels import Program, load_kernel, origin, warm\n"
    use += "kind: str = origin(load_kernel('fill', defines={'A': 1})).format\n"
    use += "wrong: str = warm().built\n"
    checkout.write({"src/pkg/use.py": use})
    output = checkout.run(sys.executable, "-m", "mypy", "--strict", "src/pkg", status=1)
    assert "use.py:3: error" in output
    assert "Found 1 error" in output


@pytest.mark.parametrize(
    ("backend", "mode"),
    [*((name, "lenient") for name in BACKENDS), ("setuptools", "strict")],
)
def test_no_build_changes_a_committed_file(work, cpu, backend, mode):
    project(work, "src", backend, settings="targets = ['host']").cli("init")
    git = require(shutil.which("git"), "git")
    work.write({".gitignore": "build/\ndist/\n*.egg-info/\n__pycache__/"})
    work.run(git, "init")
    work.run(git, "add", ".")
    python = install(work, "-e", ".", "--config-settings", f"editable_mode={mode}")
    elsewhere = Workspace(work.root.parent / "elsewhere")
    assert elsewhere.python(LOAD, python) == ["source", 7]
    wheel = build(work, "--wheel", "--skip-dependency-check")
    assert not [name for name in names_in(wheel) if ".built" in name]
    zipped = shutil.copy(wheel, work.root.parent / "w.zip")
    assert work.python(LOAD, PYTHONPATH=zipped) == ["native", 7]
    assert {line[:2] for line in work.run(git, "status", "--short").splitlines()} == {"A "}


@pytest.mark.parametrize("has_run_init", [False, True])
def test_edits_are_noticed_after_a_build_into_the_checkout(work, cpu, has_run_init):
    project(work, settings="targets = ['host']")
    if has_run_init:
        work.cli("init")
    work.cli("build", "--into", "src/pkg")
    assert work.python(LOAD, PYTHONPATH="src") == ["native", 7]
    assert work.targets("src/pkg") == ["host"]
    shipped = Workspace(work.root.parent / "a/b/c")
    shutil.copytree(work / "src/pkg", shipped / "pkg")
    work.write({"cl/in/h.h": "#define VALUE 8"})
    assert work.python(LOAD, PYTHONPATH="src") == ["source", 8]
    assert shipped.python(LOAD) == ["native", 7]
    with (work / "pyproject.toml").open("a") as file:
        file.write("defines = { OTHER = 1 }\n")
    code = "import pkg._clkernels as k; k.load_kernel('fill')"
    output = work.run(sys.executable, "-c", code, PYTHONPATH="src", status=1)
    assert "changed after the package was built; install or build the package" in output
