"""Built-in and saved profiles, and the targets that their programs are compiled for."""

import json
import re
import shutil
from collections import defaultdict

import pytest

from setuptools_clkernels.compilers.amd.compiler import DEFAULT_PROCESSORS
from setuptools_clkernels.compilers.intel.compiler import DEFAULT_DEVICES
from setuptools_clkernels.compilers.nvidia.compiler import DEFAULT_ARCHITECTURES
from setuptools_clkernels.recorder.profiles import built_in, load_profiles
from tests.recorder.support import DEPENDS_ON_DEVICE
from tests.support import ROOT, require_compiler


def test_each_program_is_compiled_for_the_devices_that_build_it(project, pocl):
    for vendor in ("nvidia", "amd", "intel"):
        require_compiler(vendor)
    # LOCAL becomes the sum of two limits, and so differs between the profiles.
    code = DEPENDS_ON_DEVICE.replace("LOCAL={", "LOCAL={device.max_work_group_size + ")
    project.write({"script.py": code})
    output = project.record("--as", "nvidia,amd,intel", given=[10])
    assert "DEVICE NVIDIA H100 80GB HBM3 NVIDIA CUDA 32" in output
    assert "can be wrong" in output

    # No profile lists gfx1031, so it gets the programs of each AMD profile.
    targets = "nvidia:sm_90,amd:gfx1100,amd:gfx1031,intel:tgllp,intel:adl-p,intel:acm-g10"
    project.build(f"host,{targets}", CLKERNELS_STRICT=1)
    targets_by_local = defaultdict(list)
    for artifact in sorted(project.artifacts(), key=lambda artifact: artifact["target"]):
        local = int(artifact["defines"].get("LOCAL", 0))
        targets_by_local[local].append(artifact["target"])
    assert targets_by_local == {
        0: sorted(targets.split(",")),  # the program that does not depend on the device
        49152 + 1024: ["nvidia:sm_90"],
        65536 + 256: ["amd:gfx1031", "amd:gfx1100"],
        65536 + 512: ["intel:adl-p", "intel:tgllp"],
        65536 + 1024: ["intel:acm-g10"],
        163840 + 256: ["amd:gfx1031"],
    }

    output = project.coverage("--as", "amd,intel,nvidia", given=[10])
    assert "intel-pvc: 0 of 2" in output
    fully_covered = re.findall(r"(?m)^(\S+): 2 of 2", output)
    assert fully_covered == ["amd", "intel-acm-g10", "intel-tgllp", "nvidia"]


@pytest.mark.parametrize(
    ("vendor", "defaults"), [("amd", DEFAULT_PROCESSORS), ("intel", DEFAULT_DEVICES)]
)
def test_a_vendors_profiles_list_each_of_its_default_targets_once(cpu, vendor, defaults):
    listed = []
    for profile in load_profiles(vendor):
        listed += profile.serves
    assert sorted(listed) == sorted(defaults)


def test_each_default_target_fits_exactly_one_profile_of_all(cpu):
    profiles = load_profiles("all")
    assert [profile.name for profile in profiles] == built_in()
    targets = [
        *(f"nvidia:sm_{number}" for number in DEFAULT_ARCHITECTURES),
        *(f"amd:{name}" for name in DEFAULT_PROCESSORS),
        *(f"intel:{name}" for name in DEFAULT_DEVICES),
    ]
    for target in targets:
        names = {target, target.partition(":")[0]}
        fitting = [profile for profile in profiles if names.intersection(profile.fits)]
        assert len(fitting) == 1, target


def test_as_all_runs_the_command_once_for_each_profile(project):
    project.write({"script.py": DEPENDS_ON_DEVICE})
    output = project.record("--as", "intel-cfl,all", given=[10])
    names = [profile.device.name for profile in load_profiles("all")]
    devices = re.findall(r"(?m)^DEVICE (.*)", output)
    assert len(devices) == len(names)
    for name in names:
        assert any(device.startswith(f"{name} ") for device in devices)


@pytest.mark.parametrize("name", built_in())
def test_a_built_in_profile_has_the_figures_of_a_real_gpu(cpu, name):
    (profile,) = [profile for profile in load_profiles("all") if profile.name == name]
    answers = json.loads(profile.file.read_bytes())
    assert "[0x" not in answers["NAME"]  # Intel's name for a GPU that it does not know
    assert 1000 <= answers["MAX_CLOCK_FREQUENCY"] <= 3000
    assert answers["MAX_COMPUTE_UNITS"] >= 24
    assert answers["GLOBAL_MEM_CACHE_SIZE"] >= 16 * 1024
    memory = answers["GLOBAL_MEM_SIZE"]
    assert memory >= 8 * 1024**3
    assert memory / 5 <= answers["MAX_MEM_ALLOC_SIZE"] <= memory
    assert answers["MAX_CONSTANT_BUFFER_SIZE"] <= answers["MAX_MEM_ALLOC_SIZE"]
    if answers["IMAGE_SUPPORT"]:
        assert answers["MAX_READ_IMAGE_ARGS"] >= 128  # the least that OpenCL allows


def test_a_profile_from_an_earlier_release_loads_and_still_owns_its_recordings(project):
    project.write({"script.py": DEPENDS_ON_DEVICE})
    shutil.copytree(ROOT / "tests/formats/recording-2-own-profile", project / "rec")
    profile = ROOT / "tests/formats/profile-1.json"
    output = project.record("--as", profile, "--prune", given=[10])
    assert "DEVICE Intel(R) Graphics [0x9a49] Intel(R) OpenCL Graphics" in output
    assert "2 of them new, 1 dropped" in output


def test_a_saved_profile_gives_the_same_programs_and_a_bad_one_changes_nothing(project):
    project.write({"script.py": DEPENDS_ON_DEVICE})
    project.cli("profile", "--save", "here.json")
    project.record(given=[10])
    file_count = len(project.files())
    assert "0 of them new" in project.record("--as", "here.json", given=[10])
    assert len(project.files()) == file_count

    before = project.files()
    fields = json.loads((project / "here.json").read_text())
    messages_by_text = {
        "[]": "is damaged",
        "{": "is damaged",
        json.dumps({**fields, "NAME": 3}): "NAME is not of type str",
        json.dumps({**fields, "format": 9}): "upgrade",
    }
    for text, message in messages_by_text.items():
        project.write({"bad.json": text})
        output = project.record("--as", "nvidia,bad.json", given=[10], status=1)
        assert "bad.json" in output
        assert message in output
    output = project.record("--as", "nvdia", given=[10], status=1)
    assert "'nvdia' is neither a file nor one of amd, intel, nvidia, all" in output
    assert project.files() == before
