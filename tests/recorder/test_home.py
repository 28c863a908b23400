"""Under `--as`, a command has a separate home folder and temporary folder."""

import sys

import pytest

from tests.recorder.conftest import BUILD
from tests.recorder.support import AS_NVIDIA, ONE
from tests.support import Workspace, needs_links, script


@needs_links
def test_a_run_under_a_profile_leaves_the_users_caches_unchanged(project, tmp_path):
    user = Workspace(tmp_path / "user")
    user.write(
        {"data/input": "data", ".settings": "settings", ".tuner/old": "", "tmp/old": ""}
    )
    project.write({"script.py": BUILD + script("recorder/write_caches")})
    output = project.record(
        *AS_NVIDIA,
        given=[ONE],
        HOME=user.root,
        XDG_CACHE_HOME=user / "xdg",
        TMPDIR=user / "tmp",
        MY_CACHE_DIR=user / "my",
    )
    assert "SEES data settings" in output
    left = {file.name: file.read_text() for file in user.root.rglob("*") if file.is_file()}
    assert left == {"input": "data", ".settings": "settings", "old": ""}


@needs_links
def test_the_separate_home_has_the_users_documents(project):
    read_documents = """
from pathlib import Path
print("READ", (Path.home() / "data/in.txt").read_text(), (Path.home() / "notes.txt").read_text())
"""
    project.write({"home/data/in.txt": "7", "home/notes.txt": "8"})
    project.write({"script.py": BUILD + read_documents})
    home = project / "home"
    output = project.record(*AS_NVIDIA, given=[ONE], HOME=home, USERPROFILE=home)
    assert "READ 7 8" in output
    assert (home / "data/in.txt").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs sockets in the file system")
def test_the_temporary_folder_is_short_enough_for_the_sockets_of_multiprocessing(project):
    long_folder = project / ("long" * 20)
    long_folder.mkdir()
    use_socket = "import multiprocessing as m; m.get_context('fork').Manager().shutdown()"
    project.write({"script.py": BUILD + use_socket})
    project.record(*AS_NVIDIA, given=[ONE], TMPDIR=long_folder)
