"""The plugin's own distribution and structure."""

import ast
import graphlib
import re
import shutil
import sys
import zipfile

import pytest

from tests.support import ROOT, require

PACKAGE = ROOT / "setuptools_clkernels"


def imports_of(file):
    """The dotted name of each module that a file imports, with the package's own in full."""
    package = file.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = [*base, *node.module.split(".")] if node.module else list(base)
            if node.module:
                yield module
            yield from ([*module, alias.name] for alias in node.names)


def test_the_loader_needs_only_pyopencl_and_its_requirements():
    allowed = {*sys.stdlib_module_names, "pyopencl", "numpy", "platformdirs"}
    files = list(PACKAGE.glob("runtime/**/*.py"))
    assert len(files) > 20
    for file in files:
        for parts in imports_of(file):
            assert parts[0] in allowed or parts[:2] == [PACKAGE.name, "runtime"], (
                file,
                parts,
            )


def test_each_folder_imports_only_what_it_says_and_the_manual_lists_it():
    manual = (ROOT / "docs/architecture.md").read_text("utf-8")
    folders = {file.parent.name for file in PACKAGE.glob("*/__init__.py")}
    assert set(re.findall(r"^  (\w+)/ ", manual, re.MULTILINE)) == folders
    for name in folders:
        about = ast.get_docstring(ast.parse((PACKAGE / name / "__init__.py").read_bytes()))
        allowed = {name, *re.findall(r"\w+", about.split("May import:")[1])}
        for file in (PACKAGE / name).rglob("*.py"):
            used = {parts[1] for parts in imports_of(file) if parts[0] == PACKAGE.name}
            assert used & folders <= allowed, file


def test_no_modules_import_each_other_in_a_circle():
    def name_of(file):
        return ".".join(file.relative_to(ROOT).with_suffix("").parts)

    # A folder's __init__.py imports its modules, and they import their neighbours through it.
    files = [file for file in PACKAGE.rglob("*.py") if file.name != "__init__.py"]
    graph = {
        name_of(file): {".".join(parts) for parts in imports_of(file)} for file in files
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises for a cycle
    runtime = f"{PACKAGE.name}.runtime"
    assert order.index(f"{runtime}.find") < order.index(f"{runtime}.patch")


def test_the_loader_carries_the_projects_licence():
    assert (PACKAGE / "runtime/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "plugin"
    shutil.copytree(
        PACKAGE, copy / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def test_the_wheel_built_from_the_sdist_has_every_file(work, checkout):
    expected = {
        f.relative_to(checkout).as_posix() for f in checkout.glob("*/**/*") if f.is_file()
    }
    work.run(sys.executable, "-m", "build", "--no-isolation", checkout)
    with zipfile.ZipFile(next(checkout.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected


def test_an_isolated_build_of_the_example(work, checkout):
    """pip makes a wheel of the plugin in any form, and the test above holds that it is whole."""
    git = require(shutil.which("git"), "git"), "-C", checkout
    work.run(*git, "init")
    work.run(*git, "add", ".")
    work.run(*git, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m.")
    url = f"git+{checkout.as_uri()}"
    shutil.copytree(ROOT / "example_project", work.root, dirs_exist_ok=True)
    file, placeholder = work / "pyproject.toml", "file:///path/to/clone"
    file.write_text(file.read_text().replace(placeholder, url))
    targets = "spirv" if sys.platform == "darwin" else "spirv,nvidia:sm_90"
    pip = sys.executable, "-m", "pip", "wheel", "--no-deps", "."
    work.run(*pip, CLKERNELS_TARGETS=targets, CLKERNELS_STRICT=1)
    assert set(work.targets(next(work.root.glob("clsort-*.whl")))) == set(
        targets.split(",")
    )
