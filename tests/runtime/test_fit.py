import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setuptools_clkernels.runtime.driver import decode_ip_version
from setuptools_clkernels.runtime.find import FORMATS
from setuptools_clkernels.runtime.store import Artifact, Requirements
from tests import devices as d
from tests.support import select


def artifact(target, kind="native", **requires):
    return Artifact(target, kind, "", 0, [], Requirements(**requires))


ARTIFACTS = [
    artifact("spirv", "spirv", features={"cl_khr_fp64": True}),
    artifact("nvidia:ptx", "ptx", architecture="sm_50", min_cuda=(10, 0)),
    *(
        artifact(f"nvidia:sm_{n}", architecture=f"sm_{n}", min_cuda=(12, 0))
        for n in (80, 86, 90)
    ),
    artifact("nvidia:sm_120", architecture="sm_120", min_cuda=(12, 8)),
    *(artifact(f"amd:{n}", architecture=n) for n in ("gfx906", "gfx90a", "gfx1030")),
    artifact("intel:acm-g10", architecture="12.55.8"),
    artifact("host", identity=d.POCL.identity),
    artifact("host", identity=d.APPLE.identity),
]


def nvidia(capability, cuda="13.0.100"):
    version = f"OpenCL 3.0 CUDA {cuda}"
    return d.H200._replace(compute_capability=capability, platform_version=version)


CASES = {
    "own cubin, then PTX": (d.H200, "nvidia:sm_90 nvidia:ptx"),
    "nearest lower minor first": (
        nvidia("8.9"),
        "nvidia:sm_86 nvidia:sm_80 nvidia:ptx",
    ),
    "never a higher minor": (nvidia("8.0"), "nvidia:sm_80 nvidia:ptx"),
    "Pascal": (nvidia("6.1"), "nvidia:ptx"),
    "Kepler": (nvidia("3.5", "11.4.1"), ""),
    "a future GPU": (nvidia("13.0"), "nvidia:ptx"),
    "Blackwell": (nvidia("12.1"), "nvidia:sm_120 nvidia:ptx"),
    "driver too old for the cubin": (nvidia("8.6", "11.8.88"), "nvidia:ptx"),
    "driver too old for PTX": (nvidia("7.0", "9.2.1"), ""),
    "xnack and sramecc": (d.MI210, "amd:gfx90a"),
    "other suffixes": (d.MI210._replace(name="gfx90a:sramecc-:xnack+"), "amd:gfx90a"),
    "AMD on Windows": (d.RADEON_ON_WINDOWS, "amd:gfx1030"),
    "a sibling processor": (d.MI210._replace(name="gfx1031"), ""),
    "HSAIL": (d.VEGA_UNDER_HSAIL, ""),
    "SPIR, not SPIR-V": (d.VEGA_UNDER_HSAIL._replace(il_version="1.2"), ""),
    "Intel GPU": (d.ARC_A770, "intel:acm-g10 spirv"),
    "compatible Intel GPU": (
        d.ARC_A770._replace(ip_version="12.56.5"),
        "intel:acm-g10 spirv",
    ),
    "other Intel GPU": (d.ARC_A770._replace(ip_version="20.1.0"), "spirv"),
    "unknown Intel GPU": (d.ARC_A770._replace(ip_version=""), "spirv"),
    "32-bit process": (d.ARC_A770._replace(address_bits=32), ""),
    "SPIR-V only by extension": (
        d.RADEON_UNDER_RUSTICL._replace(platform_version="OpenCL 2.0"),
        "",
    ),
    "Rusticl": (d.RADEON_UNDER_RUSTICL, "spirv"),
    "a GPU under PoCL": (d.GEFORCE_UNDER_POCL, ""),
    "no doubles": (d.OPENCL_ON_12, ""),
    "Apple": (d.APPLE, ""),
    "the same PoCL": (d.POCL, "host"),
    "another brand of that CPU": (d.POCL._replace(name="pthread-haswell-Xeon"), "host"),
    "another LLVM": (
        d.POCL._replace(platform_version=d.POCL.platform_version + "1"),
        "",
    ),
    "another CPU": (
        d.POCL._replace(version=d.POCL.version.replace("haswell", "znver3")),
        "",
    ),
    "PoCL 6 with SPIR-V": (d.POCL_7._replace(driver_version="6.0"), ""),
    "PoCL 7": (d.POCL_7, ""),
    "a driver update": (d.POCL._replace(driver_version="3.2"), ""),
}


@pytest.mark.parametrize(("device", "expected"), CASES.values(), ids=CASES)
def test_what_each_device_gets(device, expected):
    assert [a.target for a in select(ARTIFACTS, device).fitting] == expected.split()


def test_requirements_on_macros_go_both_ways():
    lacking = artifact("spirv", "spirv", features={"cl_khr_fp64": False})
    assert select([lacking], d.OPENCL_ON_12).fitting
    assert "without cl_khr_fp64" in select([lacking], d.ARC_A770).rejected[0][1]
    recent = artifact("spirv", "spirv", opencl_versions=[200, 300])
    assert select([recent], d.ARC_A770).fitting
    assert "__OPENCL_VERSION__ 120" in select([recent], d.OPENCL_ON_12).rejected[0][1]


def test_requirements_on_the_driver_itself():
    tested = artifact("spirv", "spirv", drivers=["intel ", "rusticl 25."])
    assert select([tested], d.ARC_A770).fitting
    assert (
        "for these drivers only" in select([tested], d.RADEON_UNDER_RUSTICL).rejected[0][1]
    )
    worse = artifact("spirv", "spirv", not_for={"rusticl": "it is slow there"})
    assert select([worse], d.RADEON_UNDER_RUSTICL).rejected[0][1] == "it is slow there"


@pytest.mark.parametrize(
    ("flags", "fits"),
    [
        ("-w", True),
        ("-w -I site", False),
        ("-include site.h", False),
        ("-imacros x.h", False),
    ],
)
def test_no_code_serves_under_a_variable_that_adds_headers(flags, fits):
    device = d.POCL._replace(variables=(("POCL_EXTRA_BUILD_FLAGS", flags),))
    made = artifact("host", identity=device.identity, variables=device.variable_digests)
    assert select([made], device).fitting == ([made] if fits else [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's driver was measured")
def test_by_default_only_a_measured_driver_gets_spirv():
    module = artifact("spirv", "spirv")
    measured = d.ARC_A770._replace(driver_version="26.27.039122")
    others = (
        d.ARC_A770,
        measured._replace(is_gpu=False),
        d.RADEON_UNDER_RUSTICL,
        d.OPENCL_ON_12,
    )
    assert select([module], measured, ()).fitting == [module]
    for device in others:
        ((_, reason),) = select([module], device, ()).rejected
        assert "SPIR-V is not known to be better than source" in reason
        assert select([module], device, ["spirv", "source"]).fitting == [module]


def test_intels_ip_version():
    assert decode_ip_version(0x030DC008) == "12.55.8"


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(d.ALL),
    st.permutations(ARTIFACTS),
    st.sets(st.sampled_from(FORMATS), min_size=1),
)
def test_each_artifact_is_ranked_or_explained_whatever_the_order(device, shuffled, formats):
    choice = select(shuffled, device, formats)
    fitting, rejected = choice.fitting, choice.rejected
    assert fitting == [a for a in select(ARTIFACTS, device).fitting if a.format in formats]
    named = {artifact.target for artifact in fitting} | {target for target, _ in rejected}
    assert named == {artifact.target for artifact in ARTIFACTS}
    assert all(reason for _, reason in rejected)
    assert {a.vendor for a in fitting} <= {"spirv", "host", device.driver}


def test_pocl_code_follows_the_variant_of_cpu_and_not_its_model():
    built = Artifact("host", "native", "", 0, (), Requirements(identity=d.POCL.identity))
    other_model = d.POCL._replace(name="pthread-haswell-Intel Xeon", vector_width=16)
    other_variant = d.POCL._replace(version=d.POCL.version.replace("haswell", "k8"))
    fits = [
        bool(select([built], own).fitting) for own in (other_model, other_variant, d.POCL_7)
    ]
    assert fits == [True, False, False]
