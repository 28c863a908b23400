"""An excerpt of AMD's libraries must give the same module as the whole libraries."""

import shlex

import pytest

from tests.support import require_compiler

PROGRAMS = {
    "no built-ins": "kernel void k(global int *out) { *out = 1; }",
    # The optimiser adds calls of its own for printf, for pow, and for sin with cos.
    "calls that the optimiser adds": """
        kernel void k(global float *out) {
            printf("%f", out[0]);
            out[get_global_id(0)] = sin(out[1]) + cos(out[1]) + pow(out[2], 3.f);
        }""",
    "built-ins that use tables and each other": """
        constant sampler_t sampler = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP;
        kernel void k(read_only image2d_t image, global double4 *out, global int *count) {
            float4 pixel = read_imagef(image, sampler, (float2)(.5f, get_local_id(0)));
            barrier(CLK_GLOBAL_MEM_FENCE);
            *out = normalize(tgamma(convert_double4(pixel)));
            atomic_add(count, convert_int_sat_rte(length(pixel)));
        }""",
    "a built-in that the program defines too": """
        __attribute__((overloadable, noinline)) float dot(float4 a, float4 b) { return a.x; }
        kernel void k(global float4 *out) { *out = fast_length(*out) + dot(*out, out[1]); }""",
}
TARGETS = "amd:gfx90a,amd:gfx11-generic"


@pytest.mark.parametrize("options", ["[]", "['-cl-fast-relaxed-math', '-cl-std=CL2.0']"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_an_excerpt_links_as_the_whole_libraries_do(work, name, options):
    amd = require_compiler("amd")
    work.declare("", f"options = {options}", PROGRAMS[name])
    work.cli("build", "--into", "pkg", "--targets", TARGETS, "--keep", "kept")
    folders = list(work.root.glob("kept/*/amd-*"))
    assert len(folders) == 2
    for folder in folders:
        commands = (folder / "commands.sh").read_text().splitlines()
        (link,) = (line for line in commands if line.endswith("-o 4-linked.ll"))
        command = shlex.split(link)
        # The last of each option counts.
        command += [f"--rocm-device-lib-path={amd.libraries}", "-o", "whole.ll"]
        assert amd.toolbox.run(command, folder).status == 0
        assert (folder / "4-linked.ll").read_text() == (folder / "whole.ll").read_text()


def test_all_processors_share_one_excerpt(work):
    require_compiler("amd")
    work.declare(source="kernel void k(global float *out) { *out = tgamma(*out); }")
    work.cli("build", "--into", "pkg", "--targets", TARGETS, "--keep", "kept")
    (excerpt,) = work.root.glob("kept/libraries/*.bc")
    assert excerpt.stat().st_size < 100_000
