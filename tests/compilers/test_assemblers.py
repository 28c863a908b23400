"""Each NVIDIA architecture is assembled by a release of ptxas with no known bug for it."""

import importlib.metadata
import re

import pytest

from setuptools_clkernels.compilers.errors import MissingToolError
from setuptools_clkernels.compilers.nvidia.assemblers import ASSEMBLERS


@pytest.mark.parametrize("architecture", ["sm_100", "sm_103", "sm_110", "sm_120", "sm_121"])
def test_blackwell_cubins_come_from_the_fixed_release(compiled, architecture):
    result = compiled("kernel void k(global int *p) { *p = 1; }", f"nvidia:{architecture}")
    (release,) = re.findall(rb"release [\d.]+, V([\d.]+)", result.code)
    assert tuple(map(int, release.split(b"."))) >= (13, 2, 86)
    assert tuple(result.requires.min_cuda) == (13, 0)


def test_a_release_with_the_bug_is_refused(compiled, monkeypatch):
    compiled("kernel void k() {}", "nvidia:sm_120")
    monkeypatch.setattr(importlib.metadata, "version", lambda package: "13.2.78")
    with pytest.raises(MissingToolError, match=r"ptxas 13\.2\.78 may make wrong code"):
        ASSEMBLERS["sm_120"].find()
