"""Only a build that compiles gets compilers."""

import json
import sys

import pytest

from tests.hooks.projects import build, names_in, project

ASK = """
import json, sys, setuptools_clkernels.backends as backends
backend, kind = sys.argv[1:]
print(json.dumps(getattr(getattr(backends, backend), f"get_requires_for_build_{kind}")()))
"""


def compilers(work, backend, kind, **variables):
    """The names of our compilers' packages that a back end asks for."""
    output = work.run(sys.executable, "-c", ASK, backend, kind, **variables)
    names = {
        text.split("~")[0].split(">")[0] for text in json.loads(output.splitlines()[-1])
    }
    return names - {"editables", "wheel"}


@pytest.mark.parametrize("backend", ["setuptools", "hatchling"])
def test_only_a_wheel_with_targets_asks_for_compilers(work, backend):
    project(work, backend=backend, settings="targets = ['all']")
    expected = {"ziglang", "pooch", "arpy"}
    if sys.platform != "darwin":
        expected |= {"nvidia-cuda-nvcc", "nvidia-cuda-nvcc-cu12"}
    assert compilers(work, backend, "wheel") == expected
    assert compilers(work, backend, "wheel", CLKERNELS_TARGETS="spirv") == {"ziglang"}
    assert compilers(work, backend, "wheel", CLKERNELS_TARGETS="none") == set()
    assert (
        compilers(work, backend, "sdist") == compilers(work, backend, "editable") == set()
    )


@pytest.mark.parametrize("backend", ["setuptools", "hatchling"])
def test_the_wrapper_builds_an_sdist_and_a_wheel(work, backend):
    project(work, backend=backend).cli("init")
    assert "backends:" in (work / "pyproject.toml").read_text()
    wheel = build(work, "--skip-dependency-check")
    assert work.targets(wheel) == ["spirv"]
    assert "pkg/_clkernels/find.py" in names_in(wheel)


def test_bad_settings_get_a_message_and_no_traceback(work):
    project(work, settings="targets = ['nvidea']")
    output = work.run(sys.executable, "-c", ASK, "setuptools", "wheel", status=1)
    assert "error: clkernels: the settings are not valid" in output
    assert "Traceback" not in output
