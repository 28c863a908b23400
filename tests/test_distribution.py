"""The plugin's own distribution and structure."""

import ast
import re
import shutil
import sys
import zipfile

import pytest

from tests.support import ROOT, require

PACKAGE = ROOT / "setuptools_clkernels"


def imports_of(file):
    """Each import's level of dots, and the first part of each name that it reaches."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from ((node.level, name.split(".")[0]) for name in names)


def test_the_loader_needs_only_pyopencl_and_its_requirements():
    allowed = {*sys.stdlib_module_names, "pyopencl", "platformdirs"}
    for file in PACKAGE.glob("runtime/*.py"):
        for level, name in imports_of(file):
            assert level == 1 or (level == 0 and name in allowed), (file, name)


def test_imports_follow_the_layers_of_the_manual():
    manual = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE)
    order = ["__version__", *re.findall(r"`(\w+)`", "".join(rows)), "__main__", "__init__"]
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        for level, name in imports_of(file):
            if level == len(parts):
                assert order.index(name) <= order.index(parts[0]), (file, name)


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "plugin"
    shutil.copytree(
        PACKAGE, copy / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def test_the_wheel_built_from_the_sdist_has_every_file(work, checkout):
    expected = {f.relative_to(checkout).as_posix() for f in checkout.glob("*/**/*.*")}
    work.run(sys.executable, "-m", "build", "--no-isolation", checkout)
    with zipfile.ZipFile(next(checkout.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected


def test_an_isolated_build_gets_the_plugin_from_a_git_url(work, checkout):
    git = require(shutil.which("git"), "git"), "-C", checkout
    work.run(*git, "init")
    work.run(*git, "add", ".")
    work.run(*git, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m.")
    shutil.copytree(ROOT / "example_project", work.root, dirs_exist_ok=True)
    file, plain = work / "pyproject.toml", "setuptools-clkernels[nvidia]"
    file.write_text(file.read_text().replace(plain, f"{plain} @ git+{checkout.as_uri()}"))
    targets = "spirv" if sys.platform == "darwin" else "spirv,nvidia:sm_90"
    pip = sys.executable, "-m", "pip", "wheel", "--no-deps", "."
    work.run(*pip, CLKERNELS_TARGETS=targets, CLKERNELS_STRICT=1)
    assert set(work.targets(next(work.root.glob("clsort-*.whl")))) == set(
        targets.split(",")
    )
