"""Checks `strict` against the ocloc of Intel's current runtime, which refuses more."""

import sys

from tests.runtimes import launch

IMAGE = """
kernel void first(read_only image2d_t image, global float4 *out) {
  *out = read_imagef(image, (int2)(0, 0));
}
"""


def test_strict_accepts_that_pvc_has_no_images(work):
    work.declare("strict = true", "", IMAGE).write({"pkg/__init__.py": ""})
    build = [sys.executable, "-m", "setuptools_clkernels", "build", "--into", "pkg"]
    prefix = launch.prefix("intel", "bmg-g21")
    output = work.run(*prefix, *build, "--targets=intel:pvc,intel:bmg-g21")
    assert "no code is needed for fill on intel:pvc: the GPU has no images" in output
    assert work.targets() == ["intel:bmg-g21"]
