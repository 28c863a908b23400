"""Tests `clkernels init`."""

import pytest

from tests.hooks.projects import build, names_in
from tests.support import ROOT, everything_in

BEFORE = """\
# A comment, and a layout of the author's.
[build-system]
requires = [
    "setuptools",   # the back end
]

[project]
name    = 'my-pkg'
version = "1"

[tool.uv]
dev-dependencies = []   # none

[tool.other]
x = 1
"""


@pytest.mark.parametrize(("mark", "newline"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_init_keeps_existing_lines_and_can_run_twice(work, mark, newline):
    before = mark + BEFORE.encode().replace(b"\n", newline)
    packages = (f"{name}/__init__.py" for name in ("my_pkg", "tests", "helper"))
    work.write({"pyproject.toml": before, **dict.fromkeys(packages, "")})
    assert "Commit it" in work.cli("init")
    after = (work / "pyproject.toml").read_bytes()
    lines = iter(after.split(newline))
    assert all(line in lines for line in before.split(newline))
    assert after.count(b"\n") == after.count(newline)
    for added in (
        b"setuptools-clkernels @ file:",
        b'build-backend = "setuptools_clkernels.backends:setuptools_legacy"',
        b'targets = ["all"]',
        b'package = "my_pkg"',
    ):
        assert added in after
    assert "Nothing to do" in work.cli("init")
    assert (work / "pyproject.toml").read_bytes() == after


def test_init_refuses_to_guess_a_package_or_overwrite_a_file(work):
    assert "run this in a project's root" in work.cli("init", status=1)
    work.write({"setup.py": "", "a/__init__.py": "", "b/__init__.py": ""})
    assert "--package NAME (found: a, b)" in work.cli("init", status=1)
    work.write({"a/_clkernels/__init__.py": "mine"})
    assert "was not written by clkernels" in work.cli("init", "--package", "a", status=1)
    assert not (work / "pyproject.toml").exists()
    work.cli("init", "--package", "b")
    work.cli("build", "--into", "b", "--targets", "")
    assert "already b, not a" in work.cli("init", "--package", "a", status=1)


@pytest.mark.parametrize("table", ["tool.clkernels", "tool.clkernels.kernels"])
def test_init_keeps_the_chosen_package_in_a_table_that_exists(work, table):
    work.write({"pyproject.toml": f"[{table}]\n", "a/__init__.py": "", "b/__init__.py": ""})
    work.cli("init", "--package", "b")
    assert "Nothing to do" in work.cli("init")


@pytest.mark.parametrize(
    ("settings", "folder"),
    [
        ("[tool.hatch.build.targets.wheel]\npackages = ['a/lib/pkg']", "a/lib/pkg"),
        ("[tool.setuptools.package-dir]\npkg = 'code'", "code"),
        ("# setup.py knows", "python/pkg"),
    ],
)
def test_init_finds_a_package_in_other_layouts(work, settings, folder):
    work.write({"pyproject.toml": settings, f"{folder}/__init__.py": ""})
    assert "no folder of the package gone" in work.cli("init", "--package=gone", status=1)
    work.cli("init", "--package=pkg")
    assert (work / folder / "_clkernels/__init__.py").exists()


@pytest.mark.parametrize(
    ("earlier", "is_moved"),
    [
        ("setuptools-clkernels[nvidia]", True),
        ("setuptools_clkernels[nvidia]==0.2.0 ; python_version >= '3.10'", True),
        ("setuptools-clkernels[nvidia] @ file:///path/to/clone", True),
        ("setuptools-clkernels[nvidia] @ git+https://example.com/p@v0.2.0", False),
    ],
)
def test_init_updates_the_requirement_or_says_what_to_write(work, earlier, is_moved):
    toml = f'[build-system]\nrequires = ["setuptools", "{earlier}"]\n'
    output = work.write({"pyproject.toml": toml, "pkg/__init__.py": ""}).cli("init")
    after = (work / "pyproject.toml").read_text()
    assert (f" @ {ROOT.as_uri()}" in after) == is_moved
    assert ("install it from its public URL" in output) != is_moved
    assert ('targets = ["all"]' in after) == is_moved
    assert after.count("python_version") == earlier.count("python_version")
    # The compilers come from our back end, or else from an extra of the requirement.
    has_our_backend = "setuptools_clkernels.backends" in after
    assert has_our_backend == (is_moved and "python_version" not in earlier)
    assert has_our_backend != ("[all] @" in after or "[nvidia] @" in after)


@pytest.mark.parametrize(
    ("backend", "wrapper"),
    [("setuptools.build_meta", "setuptools"), ("hatchling.build", "hatchling")],
)
def test_init_wraps_the_back_end(work, backend, wrapper):
    toml = f"[build-system]\nrequires = []\nbuild-backend = '{backend}'\n"
    toml += "[tool.clkernels]\ntargets = ['nvidia']\n"
    work.write({"pyproject.toml": toml, "pkg/__init__.py": ""}).cli("init")
    after = (work / "pyproject.toml").read_text()
    assert f"setuptools_clkernels.backends:{wrapper}" in after
    assert "targets = ['nvidia']" in after


def test_a_back_end_without_a_hook_gets_no_build_requirement_for_declared_kernels(work):
    head = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'"
    work.declare(head=head).write({"pkg/__init__.py": ""})
    assert "clkernels add dist/*.whl --into wheelhouse\n" in work.cli("init")
    assert head in (work / "pyproject.toml").read_text()
    assert (work / "pkg/_clkernels/__init__.py").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "setup.py",
            "from setuptools import setup; setup(packages=['p'], package_dir={'p': '.'})",
        ),
        ("setup.cfg", "[options]\npackages = p\npackage_dir =\n  p = .\n"),
    ],
)
def test_init_and_a_build_work_if_the_package_is_the_project_root(work, name, text):
    work.write(
        {
            name: text,
            "__init__.py": "",
            "other/__init__.py": "",
            "k.cl": "kernel void k() {}",
        }
    )
    output = work.cli("init")
    assert "[tool.clkernels.kernels]" in output
    assert "pyopencl 2025.1" in output
    with (work / "pyproject.toml").open("a") as file:
        file.write("kernels.k = 'k.cl'\n")
    wheel = build(work, "--skip-dependency-check", CLKERNELS_TARGETS="spirv")
    assert "p/_clkernels/index.json" in names_in(wheel)
    assert b"/_clkernels/__init__.py\n" in everything_in(*work.root.glob("dist/*.tar.gz"))


def test_init_lets_an_older_python_build_without_the_plugin(work):
    work.write(
        {"pyproject.toml": "[project]\nrequires-python = '>=3.8'", "p/__init__.py": ""}
    )
    work.cli("init")
    assert "; python_version >= '3.10'" in (work / "pyproject.toml").read_text()
    assert "Nothing to do" in work.cli("init")
    work.cli("build", "--into", "p", "--targets", "spirv", CLKERNELS_STRICT=1)
