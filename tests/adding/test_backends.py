"""Tests `clkernels add` on the wheels of real build back ends."""

import sys

import pytest

from setuptools_clkernels.build.embed import STAND_IN
from tests.adding.wheels import JOB, PACKAGE, USE, add, installed
from tests.hooks.projects import PATH_WITH_SCRIPTS, build, names_in
from tests.support import require_module

MESON_BUILD = """
project('pkg')
python = import('python').find_installation()
python.install_sources('src/pkg/__init__.py', subdir: 'pkg')
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = '{}'
[project]
name = 'pkg'
version = '1'
description = 'A package.'
readme = 'README.md'
[tool.scikit-build]
wheel.cmake = false
"""


def write_project(work, backend):
    require_module(backend.partition(".")[0])
    files = {"pyproject.toml": PYPROJECT.format(backend), "README.md": "About it."}
    files["meson.build"] = MESON_BUILD
    files["src/pkg/__init__.py"] = PACKAGE["pkg/__init__.py"]
    work.write(files)


@pytest.mark.parametrize(
    "backend",
    [
        "flit_core.buildapi",
        "poetry.core.masonry.api",
        "pdm.backend",
        "uv_build",
        "scikit_build_core.build",
        "mesonpy",
    ],
)
def test_the_wheel_of_any_back_end_gains(work, cpu, backend):
    require_module("twine")
    require_module("check_wheel_contents")
    write_project(work, backend)
    assert "clkernels add dist/*.whl" in work.cli("init")
    assert (work / "pyproject.toml").read_text() == PYPROJECT.format(backend)

    wheel = build(work, "--wheel", "--skip-dependency-check", PATH=PATH_WITH_SCRIPTS)
    add(work, wheel, "--", *JOB, PYTHONPATH=wheel)
    (result,) = work.root.glob("out/*")
    assert "PASSED" in work.run(sys.executable, "-m", "twine", "check", "--strict", result)
    assert "OK" in work.run(sys.executable, "-m", "check_wheel_contents", result)
    assert installed(work, result).python(USE.format(3)) == ["native", 3]


def test_a_package_that_release_0_4_set_up_as_release_only_still_builds(work, cpu):
    write_project(work, "setuptools.build_meta")
    call = "from pkg._clkernels import patch_pyopencl\npatch_pyopencl()\n"
    work.write({"src/pkg/__init__.py": PACKAGE["pkg/__init__.py"] + call})
    work.write({"src/pkg/_clkernels.py": STAND_IN.read_bytes()})
    work.cli("record", "--into", "rec", "--", *JOB, PYTHONPATH="src")
    with (work / "pyproject.toml").open("a") as file:
        file.write("[tool.clkernels]\nrecordings = ['rec']\ntargets = ['host']\n")

    # Its release job builds without isolation, so that the hook runs.
    wheel = build(work, "--wheel")
    assert installed(work, wheel).python(USE.format(3)) == ["native", 3]
    for arguments in (["init"], ["init", "--release-only"]):
        assert "To upgrade, delete" in work.cli(*arguments, status=1)
    add(work, wheel)
    assert "pkg/_clkernels.py" not in names_in(work / "out" / wheel.name)
