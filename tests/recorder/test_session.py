"""Merging runs into a folder of recordings, and the options `--check` and `--prune`."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from setuptools_clkernels.project import recording_files
from tests.recorder.conftest import BUILD
from tests.recorder.support import AS_NVIDIA, DEPENDS_ON_DEVICE, ONE, TWO, kernel_name
from tests.support import ROOT, script


def profiles_by_kernel(project):
    """Return the sorted profile names of each recording, by its kernel's name."""
    all_stored = recording_files.load_all(project / "rec")
    return {kernel_name(stored): sorted(stored.recording.profiles) for stored in all_stored}


def test_a_file_in_the_folders_place_is_refused_before_the_run(project):
    project.write({"script.py": DEPENDS_ON_DEVICE, "rec": ""})
    output = project.record(given=[10], status=1)
    assert "rec is a file" in output
    assert "DEVICE" not in output


def test_record_warns_of_options_that_cannot_be_prebuilt(project):
    given = [f"{ONE}|-cl-kernel-arg-info", f"{TWO}|-g -cl-opt-disable"]
    output = project.record(*AS_NVIDIA, given=given)
    assert (
        "one has the option -cl-kernel-arg-info, which no target can prebuild\n" in output
    )
    assert (
        "two has the option -g, which no target can prebuild without the driver" in output
    )
    assert "-cl-opt-disable" not in output


def test_check_finds_missing_programs_and_prune_drops_unused_ones(project):
    project.write({"script.py": DEPENDS_ON_DEVICE})
    project.record("--as", "nvidia,amd-gfx90a", given=[10, 5])
    (project / "rec/text/notes.txt").write_text("the author's")
    before = project.files()

    assert "lacks 0" in project.record(*AS_NVIDIA, "--check", given=[10])
    output = project.record(*AS_NVIDIA, "--check", given=[11], status=1)
    assert "lacks 1\n  fill (LOCAL=49152, SIZE=11)" in output

    # SIZE=+ does not compile, so this run fails.
    output = project.record(*AS_NVIDIA, "--prune", given=["+"], status=1)
    assert "nothing is pruned" in output
    assert before.items() <= project.files().items()

    # The first run drops the program with SIZE=+, and the second the one with VALUE 5.
    assert "1 dropped" in project.record(*AS_NVIDIA, "--prune", given=[10])
    assert "1 dropped" in project.record("--as", "amd-gfx90a", "--prune", given=[10])
    pruned = project.files()
    (project / "rec").rename(project / "old")
    project.record("--as", "nvidia,amd-gfx90a", given=[10])
    assert pruned == {**project.files(), "notes.txt": b"the author's"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_nothing_is_pruned_when_the_log_cannot_be_written(project):
    project.record(given=[ONE, TWO])
    before = project.files()
    project.write({"script.py": BUILD + script("recorder/build_with_full_disk")})
    assert "could be logged" in project.record("--prune", given=[ONE], status=1)
    assert project.files() == before


def test_two_runs_can_write_into_one_folder_at_the_same_time(project):
    project.write({"script.py": BUILD + script("recorder/wait_for_other_run")})
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(project.record, "--as", "nvidia", "--prune", given=[ONE]),
            pool.submit(project.record, "--as", "amd-gfx90a", "--prune", given=[ONE, TWO]),
        ]
    for run in runs:
        run.result()
    expected = {"one": ["amd-gfx90a", "nvidia"], "two": ["amd-gfx90a"]}
    assert profiles_by_kernel(project) == expected
    assert ".lock" not in project.files()


@pytest.mark.parametrize(("name", "options"), [("local", []), ("nvidia", AS_NVIDIA)])
def test_a_profile_file_does_not_prune_another_profile_of_that_name(project, name, options):
    amd_profile = ROOT / "setuptools_clkernels/recorder/devices/amd.json"
    shutil.copy(amd_profile, project / f"{name}.json")
    project.record(*options, given=[ONE])
    assert "0 dropped" in project.record("--as", f"{name}.json", "--prune", given=[TWO])
    assert profiles_by_kernel(project) == {"one": [name], "two": [f"{name} (gfx1100)"]}
