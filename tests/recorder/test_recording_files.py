"""The files of a recording survive git and commit hooks, and damage is noticed."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from benchmarks.support import CLKERNELS
from setuptools_clkernels.errors import ConfigError
from setuptools_clkernels.project import recording_files, recording_parts
from tests.recorder.support import BUILD_WITH_HEADERS, DEPENDS_ON_DEVICE, ONE, outcome
from tests.support import FILL, ROOT, require, script


def recordings_in(folder):
    return [stored.recording for stored in recording_files.load_all(folder)]


def run_usual_commit_hooks(folder):
    """Trim trailing spaces and blank lines in all files, and change the line endings."""
    for file in folder.rglob("*"):
        if file.is_file():
            trimmed = re.sub(r"(?m)[ \t]+$", "", file.read_text()).rstrip()
            file.write_bytes(f"{trimmed}\n".replace("\n", "\r\n").encode())


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"source": "../../secret.cl"}, "outside its folder"),
        ({"source": "sources/gone.cl"}, "is missing"),
        ({"flags": ["-Xclang"]}, "not an OpenCL build option"),
        ({"launches": 3}, "is damaged"),
        ({"version": 4}, "upgrade setuptools-clkernels"),
    ],
)
def test_a_damaged_recording_is_refused(tmp_path, change, expected):
    shutil.copytree(ROOT / "tests/formats/recording-1", tmp_path / "rec")
    (file,) = tmp_path.glob("rec/*.json")
    fields = json.loads(file.read_text())
    file.write_text(json.dumps({**fields, **change}))
    with pytest.raises(ConfigError, match=expected):
        recording_files.read_folders(tmp_path, ["rec"])


def test_a_part_that_starts_with_a_byte_order_mark_keeps_it(project):
    project.write({"script.py": BUILD_WITH_HEADERS})
    command = [*CLKERNELS, "record", "--into", "rec", "--"]
    command += [sys.executable, "script.py", "\ufeff\ufeffkernel void k() {}"]
    # The exit status is not checked, because the driver may refuse this text.
    subprocess.run(command, cwd=project.root, capture_output=True, check=False)
    (recording,) = recordings_in(project / "rec")
    assert recording.files[""].startswith("\ufeffkernel")


def test_shared_text_is_stored_once_and_an_edit_is_noticed(project):
    project.write({"script.py": script("recorder/shared_preamble")})
    assert "20 programs recorded" in project.record()
    pieces = [data for name, data in project.files().items() if name.endswith(".cl")]
    stored_lines = sum(piece.count(b"\n") for piece in pieces)
    assert stored_lines < 20 * 600 / 4

    part = next(project.root.glob("rec/text/*"))
    part.write_bytes(part.read_bytes().replace(b"\n", b"\r\n"))  # as git may on Windows
    assert len(recording_files.read_folders(project.root, ["rec"]).programs) == 20
    part.write_text("// tidied\n")
    assert f"{part.name} was edited" in project.build("spirv", status=1)


def test_the_usual_gitignore_ignores_no_file_of_a_recording(project):
    require(shutil.which("git"), "git")

    def git(*arguments):
        subprocess.run(
            ["git", *arguments], cwd=project.root, capture_output=True, check=True
        )

    folders = "build dist downloads eggs env instance lib parts sdist target var wheels"
    gitignore = "".join(f"{name}/\n" for name in folders.split())
    project.write({".gitignore": gitignore, "script.py": DEPENDS_ON_DEVICE})
    project.record(given=[10])
    git("init")
    git("add", "rec")
    git("checkout-index", "-a", "--prefix=clone/")
    recorded = recordings_in(project / "rec")
    assert recorded
    assert recordings_in(project / "clone/rec") == recorded


def test_hooks_that_trim_spaces_do_no_harm_and_a_formatter_is_noticed(project):
    project.write({"in/h.h": b"#define VALUE 7 \t\n//$\n\n\n", "in/empty.h": ""})
    text = f'#include "h.h"  \n#include "empty.h"\n \n{FILL}'
    project.record(given=[f"{text}|-Iin"])
    run_usual_commit_hooks(project / "rec")
    project.build("host", CLKERNELS_STRICT=1)
    assert outcome(project, text, "-Iin") == ["native", 7]

    (header,) = project.root.glob("rec/headers/h-*")
    header.write_text(header.read_text().replace("#define", "# define"))
    assert f"{header.name} was edited" in project.build("host", status=1)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_upgrading_an_earlier_recording_loses_nothing(project, version):
    def fill_programs():
        programs = []
        for stored in recording_files.load_all(project / "rec"):
            if stored.name.startswith("fill"):
                fill = stored.recording
                programs.append((fill.key, fill.options, fill.launches, fill.profiles))
        return programs

    shutil.copytree(ROOT / f"tests/formats/recording-{version}", project / "rec")
    before = fill_programs()
    assert before
    project.record(given=[ONE])
    run_usual_commit_hooks(project / "rec")
    assert fill_programs() == before
    files = project.root.glob("rec/*.json")
    assert {json.loads(file.read_bytes())["version"] for file in files} == {3}


def test_a_part_is_written_again_only_if_it_differs(tmp_path):
    file = tmp_path / "text" / "part.cl"
    recording_parts.write_part(file, "int a;\n")
    first = file.stat().st_ino
    recording_parts.write_part(file, "int a;\n")
    assert file.stat().st_ino == first
    file.write_bytes(b"int b;\n")
    recording_parts.write_part(file, "int a;\n")
    assert file.read_bytes() == b"int a;\n"
