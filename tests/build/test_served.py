"""A build says which GPUs it serves, and `strict` fails only if users lose something."""

import json

import pytest

from setuptools_clkernels.build.gpus import GPUS, INTEL_IP_VERSIONS, is_target_for
from setuptools_clkernels.build.refusals import INTEL_WITHOUT_DOUBLES
from setuptools_clkernels.compilers.intel.ocloc import OclocFinder
from setuptools_clkernels.compilers.toolbox import Toolbox
from setuptools_clkernels.config.targets import Target
from tests.support import FILL, require_compiler

STRICT = {"CLKERNELS_STRICT": 1}
DOUBLES = "kernel void scale(global double *x) { *x *= 3.1; }"
PLAIN = "kernel void plain() {}"


def gpus_of(work):
    """Return the nonzero counts of programs in `pkg`, by the name of each GPU."""
    counts = {}
    for row in json.loads(work.cli("inspect", "--json", "pkg"))["gpus"]:
        numbers = {key: n for key, n in row.items() if isinstance(n, int) and n}
        counts.update(dict.fromkeys(row["names"], numbers))
    return counts


def test_a_build_ends_with_the_table_that_inspect_shows(work):
    require_compiler("nvidia")
    require_compiler("amd")
    output = work.declare().build("nvidia:sm_86,nvidia:ptx,amd:gfx10-3-generic,amd:gfx1100")
    table = output[output.index("GPUs served, of 1 program:") :]
    assert work.cli("inspect", "pkg").endswith(table)
    assert "  NVIDIA  1 native  RTX 30, RTX 40\n" in table
    assert table.endswith("  Intel   no code\n")

    gpus = gpus_of(work)
    assert gpus["RTX 50"] == {"ptx": 1}
    assert gpus["RX 6000"] == gpus["RX 7900"] == {"native": 1}
    assert gpus["RX 7600"] == gpus["Arc B"] == {}


def test_the_table_counts_failures_and_names_targets_that_it_does_not_list(work):
    require_compiler("amd")
    work.declare(
        "kernels.plain = 'plain.cl'", source=f"#ifdef cl_khr_fp16\n#error\n#endif\n{FILL}"
    )
    work.write({"plain.cl": PLAIN}).build("spirv,amd:gfx1033,amd:gfx90a")
    gpus = gpus_of(work)
    assert gpus["MI200"] == gpus["amd:gfx1033"] == {"native": 1, "source": 1}
    assert gpus["devices whose driver gains from SPIR-V"] == {"spirv": 2}


@pytest.mark.parametrize("vendor", ["nvidia", "amd", "intel"])
def test_the_default_targets_serve_every_listed_gpu_and_no_target_is_unlisted(vendor):
    targets = require_compiler(vendor).expand(Target(vendor))
    devices = [gpu.device for gpu in GPUS if gpu.target.vendor == vendor]
    for device in devices:
        assert any(is_target_for(target, device) for target in targets), device
    for target in targets:
        assert any(is_target_for(target, device) for device in devices), target


def test_our_facts_about_intels_gpus_agree_with_ocloc(work):
    require_compiler("intel")
    work.write({"k.cl": DOUBLES})
    with Toolbox() as toolbox:
        ocloc = OclocFinder(toolbox).installed()
        known = [name for name in INTEL_IP_VERSIONS if ocloc.ip_version(name)]
        assert "tgllp" in known
        for name in known:
            assert ocloc.ip_version(name) == INTEL_IP_VERSIONS[name]
            arguments = ["compile", "-file", "k.cl", "-device", name, "-spv_only"]
            status, _ = ocloc.run(arguments, work.root)
            assert bool(status) == (name in INTEL_WITHOUT_DOUBLES), name


def test_strict_fails_if_a_named_vendor_gets_no_code(work):
    require_compiler("nvidia")
    work.declare("", "defines = { VALUE = 1 }\ntargets = ['nvidia:sm_90']")
    output = work.build("nvidia,amd", status=1, **STRICT)
    assert "amd is among the targets, but gets no code at all: each kernel's own" in output
    assert "nvidia is among" not in output
    assert "warning: intel is among the targets" in work.build("all")

    work.build(**STRICT)  # no vendor is named
    assert "GPUs served" not in work.build("none", **STRICT)
    work.cli("build", "--targets=nvidia", "--shard=2/2", "--bundle=b.zip", **STRICT)


def test_strict_accepts_no_code_for_a_vendor_that_the_platform_lacks(work):
    require_compiler("nvidia")
    kernel = "defines = { VALUE = 1 }\ntargets = ['nvidia:sm_90']"
    work.declare("platform-tag = 'win_arm64'", kernel).install("all", **STRICT)
    assert work.targets() == ["nvidia:sm_90"]
    work.declare("platform-tag = 'win_amd64'", kernel)
    with pytest.raises(AssertionError, match="amd is among the targets"):
        work.install("all", **STRICT)


@pytest.mark.parametrize(
    "source",
    [
        DOUBLES,
        "kernel void k(global double2 *x) { *x *= 3; }",
        "kernel void k(global float *x) { *x = convert_double(*x); }",
        f'#ifndef cl_khr_fp64\n#error "this needs doubles"\n#endif\n{PLAIN}',
    ],
)
def test_strict_accepts_that_iris_xe_has_no_doubles(work, source):
    require_compiler("intel")
    output = work.declare("", "", source).build("intel:tgllp,intel:pvc", **STRICT)
    assert "no code is needed for fill on intel:tgllp: the GPU has no doubles" in output
    assert "failed" not in output
    gpus = gpus_of(work)
    assert gpus["Iris Xe (Core 11th gen)"] == {"cannot_run": 1}
    assert gpus["Data Center Max"] == {"native": 1}
    work.build("intel:tgllp", **STRICT)


@pytest.mark.parametrize(
    "source",
    [
        f"#ifndef cl_khr_fp64\ntypedef flaot real;\n#endif\n{PLAIN}",
        f"#ifdef cl_intel_subgroups\n#error not for Intel\n#endif\n{PLAIN}",
    ],
)
def test_strict_fails_for_any_other_error_of_ocloc(work, source):
    require_compiler("intel")
    output = work.declare("", "", source).build("intel:tgllp,spirv", status=1, **STRICT)
    assert "fill has no artifact for intel:tgllp" in output


def test_a_mistake_in_a_program_with_doubles_is_still_an_error(work):
    require_compiler("intel")
    work.declare("", "", f"{DOUBLES}\nvoid f() {{ mistake; }}")
    assert "fill does not compile" in work.build("intel:tgllp", status=1)
