"""A program that the driver refused while it was recorded needs no code."""

import pytest

from setuptools_clkernels.project import recording_files
from tests.recorder.support import AS_NVIDIA, ONE, kernel_name
from tests.support import require_compiler, script

STRICT = {"CLKERNELS_STRICT": 1}
PROBE = "kernel void probe(global int *x) { *x = no_such_function(); }"
FOR_NVIDIA = f"#ifndef __NV_CL_C_VERSION\n#error only for NVIDIA\n#endif\n{ONE}"


@pytest.fixture
def probing(project):
    require_compiler("nvidia")
    return project.write({"script.py": script("recorder/build_and_ignore_errors")})


def refusals(project):
    """Return the profiles that refused each recording, by its kernel's name."""
    all_stored = recording_files.load_all(project / "rec")
    return {kernel_name(one): sorted(one.recording.refused_by) for one in all_stored}


@pytest.mark.parametrize("profile", ["local", "nvidia"])
def test_strict_and_coverage_accept_a_refused_probe(probing, profile):
    probing.record(*(AS_NVIDIA if profile == "nvidia" else ()), given=[ONE, PROBE])
    assert refusals(probing) == {"one": [], "probe": [profile]}
    output = probing.build("nvidia:sm_90", **STRICT)
    assert "the driver refused it while it was recorded" in output
    assert "1 native, 1 cannot run  H100/H200" in output

    report = probing.report(*AS_NVIDIA, "--fail-under", 100, given=[ONE, PROBE])["nvidia"]
    assert (report["programs"], report["prebuilt"], report["cannot_run"]) == (1, 1, 1)


def test_a_program_that_the_local_driver_refused_is_compiled_for_those_that_take_it(
    probing,
):
    probing.record(given=[FOR_NVIDIA])
    assert refusals(probing) == {"one": ["local"]}
    probing.build("nvidia:sm_90,spirv", **STRICT)
    assert probing.targets() == ["nvidia:sm_90"]


def test_a_refusal_excuses_only_the_targets_of_its_profile(probing):
    require_compiler("amd")
    # The local driver builds this as AMD's GPU, which then has no artifact.
    text = (
        f"#if defined __AMDGCN__ || defined __NV_CL_C_VERSION\n#error no\n#endif\n{PROBE}"
    )
    text = text.replace("no_such_function()", "1")
    probing.record("--as", "nvidia,amd-gfx90a", given=[text, ONE])
    assert refusals(probing)["probe"] == []
    (stored,) = (s for s in recording_files.load_all(probing / "rec") if "probe" in s.name)
    content = stored.file.read_text().replace("{", '{"refused_by": ["nvidia"],', 1)
    stored.file.write_text(content)

    output = probing.build("nvidia:sm_90,amd:gfx90a", status=1, **STRICT)
    assert "has no artifact for amd:gfx90a" in output
    assert "has no artifact for nvidia" not in output

    # The latest run decides.
    probing.record(*AS_NVIDIA, given=[text])
    assert refusals(probing)["probe"] == []


def test_strict_fails_if_a_vendor_has_no_recordings_or_only_refused_ones(probing):
    require_compiler("amd")
    probing.record(*AS_NVIDIA, given=[ONE])
    output = probing.build("nvidia:sm_90,amd:gfx90a", status=1, **STRICT)
    assert "amd is among the targets, but gets no code at all" in output
    assert "record with --as amd" in output

    probing.record("--as", "amd-gfx90a", given=[PROBE])
    output = probing.build("nvidia:sm_90,amd:gfx90a", status=1, **STRICT)
    assert "the driver refused each of its programs" in output
