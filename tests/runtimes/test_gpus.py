"""What AMD's and Intel's real runtimes make of our artifacts. No kernel is executed."""

import json
import os
import re
import sys
from collections import Counter
from functools import cache

import pytest

from benchmarks import corpus_load, support
from setuptools_clkernels.compilers.amd import compiler as amd
from setuptools_clkernels.recorder.profiles import load_profiles
from tests import predefined
from tests.runtimes import launch
from tests.support import FILL, ROOT, Workspace, script

SOURCE = """
typedef struct { char a; long b; float3 c; } Wide;
kernel __attribute__((reqd_work_group_size(8, 2, 1))) __attribute__((vec_type_hint(uint4)))
void fill(global float *out, Wide wide, constant int *table, local char *bytes, float3 v) {
  local float tile[16];
  tile[get_local_id(0)] = sin(wide.c.z) + table[0] + v.y + N;
  barrier(CLK_LOCAL_MEM_FENCE);
  *out = tile[*bytes];
}
kernel __attribute__((work_group_size_hint(4, 1, 1))) void other(global int *p) { atomic_inc(p); }
"""

# Each device that the runtimes can pose as, with the artifact that it must get.
AMD = {
    **dict.fromkeys(["gfx900", "gfx90c"], "gfx9-generic"),
    **{name: name for name in ("gfx906", "gfx908", "gfx1030", "gfx1100")},
    **{f"{name}:sramecc+:xnack-": name for name in ("gfx90a", "gfx942")},
    **dict.fromkeys(["gfx1010", "gfx1011", "gfx1012"], "gfx10-1-generic"),
    **dict.fromkeys([f"gfx103{n}" for n in range(1, 7)], "gfx10-3-generic"),
    **dict.fromkeys(
        ["gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151"], "gfx11-generic"
    ),
    **{name: name for name in ("gfx1200", "gfx1201")},
}
INTEL = {
    **{name: name for name in ("acm-g10", "pvc", "mtl-u", "arl-h", "bmg-g21", "ptl-h")},
    **{name: name for name in ("tgllp", "rkl", "adl-s", "adl-p", "adl-n", "dg1")},
    "acm-g11": "acm-g10",
    "mtl-h": "mtl-u",
    "lnl-m": "bmg-g21",
    "ptl-u": "ptl-h",
}
LEGACY_INTEL = {name: name for name in ("skl", "kbl", "cfl", "whl", "aml", "cml", "icllp")}
QUICK = ("gfx1100", "gfx1151", "gfx90a:sramecc+:xnack-", "bmg-g21", "acm-g11", "kbl")
DEVICES = [
    pytest.param(vendor, device, f"{vendor.removeprefix('legacy-')}:{target}", id=device,
                 marks=[] if device in QUICK else [pytest.mark.all_devices])
    for vendor, own in (("amd", AMD), ("intel", INTEL), ("legacy-intel", LEGACY_INTEL))
    for device, target in own.items()
]  # fmt: skip
ONE_EACH = [("amd", "gfx1100"), ("intel", "bmg-g21")]


def under(work, vendor, device, *arguments, **options):
    """Run Python there. That also gives the build Debian's newest ocloc and libraries."""
    settings = {
        "CLKERNELS_ROCM_DEVICE_LIBS": launch.DEVICE_LIBRARIES,
        "PYOPENCL_NO_CACHE": 1,
    }
    if vendor == "legacy-intel":
        settings["PATH"] = f"{launch.LEGACY_TOOLS}:{os.environ['PATH']}"
    return work.run(
        *launch.prefix(vendor, device), sys.executable, *arguments, **settings | options
    )


def cli(work, vendor, device, *arguments, **options):
    return under(work, vendor, device, "-m", "setuptools_clkernels", *arguments, **options)


def answer(work, vendor, device, code, **options):
    return work.python(
        code, prefix=launch.prefix(vendor, device), PYOPENCL_NO_CACHE=1, **options
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def for_all_defaults(vendor):
        work = Workspace(tmp_path_factory.mktemp(vendor)).write({"pkg/__init__.py": ""})
        # Each of Intel's two releases of ocloc knows only its own GPUs.
        names = {"intel": INTEL, "legacy-intel": LEGACY_INTEL}.get(vendor)
        targets = [f"intel:{name}" for name in names.values()] if names else [vendor]
        work.declare(f"targets = {[*targets, 'spirv']}", "defines = { N = 3 }", SOURCE)
        cli(work, vendor, "", "build", "--into", "pkg", CLKERNELS_STRICT=1)
        return work

    return for_all_defaults


INTERFACE = script("runtimes/interface")


@pytest.mark.parametrize(("vendor", "device", "target"), DEVICES)
def test_each_device_gets_its_own_code_and_compiles_nothing(built, vendor, device, target):
    work = built(vendor)
    chosen, *ours, log = answer(work, vendor, device, INTERFACE)
    # Intel's runtime says so in the log when it compiles, and AMD's cannot compile a binary.
    assert (chosen, log.strip()) == (["native", target], "")
    assert ours == answer(work, vendor, device, INTERFACE, CLKERNELS_FORMATS="source")[1:-1]


@pytest.mark.parametrize(("vendor", "device", "target"), DEVICES)
def test_each_macro_is_as_in_a_source_build(work, vendor, device, target):
    prefix = launch.prefix(vendor, device)
    found = support.in_fresh_process(predefined.ask_the_driver, "", prefix=prefix)
    if vendor == "amd":
        assert predefined.unnoticed_differences(amd.dialect("gfx1100"), "", *found) == []
    names = ["FP_FAST_FMAF", "__gfx1100__", "__GFX11__", "cl_khr_subgroups", "cl_khr_fp64"]
    names += ["HALF_MAX", "__GNUC__", "__AMDGCN__", "CLK_sRGBA", "cl_intel_subgroups"]
    text = "".join(
        f"#ifdef {name}\nkernel void has_{name}() {{}}\n#endif\n" for name in names
    )
    # Intel's legacy driver defines NULL differently from the current one.
    text += "kernel void has_null(global int *x) { if (x != NULL) *x = 0; }\n"
    work.declare(f"targets = ['{target}']", source=text + FILL).write(
        {"pkg/__init__.py": ""}
    )
    cli(work, vendor, device, "build", "--into", "pkg", CLKERNELS_STRICT=1)
    code = "program = load_program('fill'); answer(program.kernel_names.split(';'))"
    kernels = answer(work, vendor, device, code, CLKERNELS_FORMATS="native")
    from_source = answer(work, vendor, device, code, CLKERNELS_FORMATS="source")
    assert set(kernels) == set(from_source) > {"fill"}


@pytest.mark.parametrize(("vendor", "device", "target"), DEVICES)
def test_each_device_has_the_limits_of_the_profile_that_stands_for_it(
    work, vendor, device, target
):
    def limits(profile):
        fields = json.loads(profile.file.read_bytes())
        keys = "MAX_WORK_GROUP_SIZE LOCAL_MEM_SIZE IMAGE_SUPPORT DOUBLE_FP_CONFIG kernel"
        return [fields[key] for key in keys.split()]

    cli(work, vendor, device, "profile", "--save", "taken.json")
    taken, *shipped = load_profiles(f"{work / 'taken.json'},{target.partition(':')[0]}")
    alike = [profile for profile in shipped if limits(profile) == limits(taken)]
    assert [target in profile.fits for profile in alike] == [True]


def test_an_older_rocm_refuses_generic_code_cleanly_and_warm_serves_it(built, tmp_path):
    code = """
        first = origin(load_program("fill"))
        counts, fresh = warm()[:3], cl.Context(default_context().devices)
        answer(first.format, str(first), counts, origin(load_program("fill", fresh)).format)
    """
    options = {
        "prefix": launch.prefix("older-amd", "gfx1031"),
        "CLKERNELS_CACHE_DIR": tmp_path,
    }
    first, reasons, counts, second = built("amd").python(code, **options)
    assert (first, counts, second) == ("source", [1, 0, 0], "cache")
    assert "amd:gfx10-3-generic: the driver refused" in reasons


@pytest.mark.parametrize(("vendor", "device"), ONE_EACH)
def test_a_change_of_variables_headers_or_files_leads_to_source(work, vendor, device):
    def start(**options):
        return work.python(code, prefix=launch.prefix(vendor, device), **options)

    text = f'#include "h.h"\n{FILL}'
    code = f"""
        by_text = Program(default_context(), {text!r}).build("-Iin")
        answer([origin(built).format for built in (load_kernel("fill"), by_text.fill)])
    """
    work.write({"in/h.h": "#define VALUE 1", "pkg/__init__.py": ""})
    work.declare("", "include-dirs = ['in']", text)
    switch = {
        "IGC_DisableLoopUnroll" if vendor == "intel" else "AMD_OCL_BUILD_OPTIONS": "-w"
    }
    targets = "--targets", f"{vendor}:{device}"
    cli(work, vendor, device, "build", *targets, "--into", "out", **switch)
    (work / "out/_clkernels").rename(work / "pkg/_clkernels")
    assert (
        start(CL_CONFIG_USE_VECTORIZER="false", NEO_URL="x", MyOwnName=1) == ["native"] * 2
    )
    if vendor == "intel":
        assert start(InjectApiBuildOptions="-cl-fast-relaxed-math") == ["source"] * 2
    assert start(**switch) == ["source"] * 2
    work.write({"in/h.h": "#define VALUE 2"})
    assert start() == ["native", "source"]
    (program,) = work.index().programs()
    (work / "pkg/_clkernels/objects" / program.artifacts[0].digest).write_bytes(b"damaged")
    assert start() == ["source"] * 2


def test_ocloc_decides_about_the_macro_of_a_feature_that_the_gpu_lacks(work):
    work.declare("targets = ['intel:tgllp', 'intel:pvc']", "defines.cl_khr_fp64 = 0", "")
    work.write({"pkg/__init__.py": "", "cl/fill.cl": "kernel void k() {}"})
    output = cli(work, "intel", "", "build", "--into", "pkg")
    # This GPU's driver defines the macro itself, so we cannot tell which value wins.
    assert re.search("no artifact for intel:pvc,.*overrides their own cl_khr_fp64", output)
    # The other's header then declares doubles, which that GPU lacks. A source build fails too.
    assert "no code is needed for fill on intel:tgllp" in output
    code = "try: load_program('fill')\nexcept cl.RuntimeError as error: answer(str(error))"
    assert "requires cl_khr_fp64 support" in answer(work, "intel", "tgllp", code)


def test_a_gpu_that_ocloc_does_not_know_is_reported(work):
    work.write({"bin/ocloc": '#!/bin/sh\n[ "$2" = bmg-g21 ] || exec /usr/bin/ocloc "$@"'})
    (work / "bin/ocloc").chmod(0o755)
    targets = "targets = ['intel:tgllp', 'intel:bmg-g21']"
    work.declare(f"{targets}\nstrict = true").write({"pkg/__init__.py": ""})
    path = f"{work / 'bin'}:{os.environ['PATH']}"
    output = cli(work, "intel", "", "build", "--into", "pkg", status=1, PATH=path)
    assert re.findall(r"(\S+) is not built", output) == ["intel:bmg-g21"]


@pytest.mark.parametrize(
    "variable",
    ["GPU_ENABLE_WAVE32_MODE", "GPU_ENABLE_WGP_MODE", "AMD_COMGR_DRIVER_OPTIONS_APPEND"],
)
def test_amds_switches_for_source_builds_are_honoured(built, variable):
    code = "answer(str(origin(load_program('fill'))))"
    found = answer(
        built("amd"),
        "amd",
        "gfx1100",
        code,
        **{variable: "-O2" if "COMGR" in variable else 0},
    )
    assert found.startswith("source")
    assert f"{variable} is set differently than when" in found


@pytest.mark.parametrize(
    ("options", "is_refused"), [([], True), (["-cl-std=CL2.0"], False)]
)
def test_intels_gpus_are_told_the_standard_of_a_module(work, options, is_refused):
    work.declare("", f"defines = {{ VALUE = 1 }}\noptions = {options}").build("spirv")
    code = script("runtimes/uneven_launch")
    for formats in ("spirv", "source"):
        assert (
            answer(work, "intel", "bmg-g21", code, CLKERNELS_FORMATS=formats) == is_refused
        )


def test_intels_gpus_get_spirv_by_default(work):
    work.declare().build("spirv")
    code = "answer(origin(load_kernel('fill')).format)"
    assert answer(work, "intel", "bmg-g21", code) == "spirv"


@pytest.mark.all_devices
@pytest.mark.parametrize(("vendor", "device"), ONE_EACH)
def test_the_corpus_loads_as_native_code(work, vendor, device):
    prefix, target = launch.prefix(vendor, device), f"{vendor}:{device}"
    places = {
        "CLKERNELS_PREBUILT": str(work.root),
        "CLKERNELS_ROCM_DEVICE_LIBS": str(launch.DEVICE_LIBRARIES),
    }
    under(
        work,
        vendor,
        device,
        "-c",
        f"from benchmarks.corpus_load import *; prepare({target!r})",
        PYTHONPATH=ROOT,
        **places,
    )
    results = support.in_fresh_process(
        corpus_load.load_all, work / "corpus", False, prefix=prefix
    )
    assert Counter(found for *_, found in results.values())["native"] >= 72
