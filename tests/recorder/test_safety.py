"""A recording loses nothing, changes nothing of the user's, and ships nothing unasked."""

import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from setuptools_clkernels.project import recording_files
from tests.recorder.conftest import BUILD
from tests.support import FILL, ROOT, Workspace, everything_in, needs_links

ONE, TWO = (f"kernel void {name}() {{}}" for name in ("one", "two"))


def profiles(project):
    stored = recording_files.load_all(project / "rec")
    return {own.name.rpartition("-")[0]: sorted(own.recording.profiles) for own in stored}


def outcome(work, text, options=""):
    code = "context = cl.create_some_context(False); "
    return work.python(
        f"{code}answer(outcome(Program(context, {text!r}).build({options!r}).fill))"
    )


@needs_links
def test_a_run_as_another_device_has_caches_of_its_own(project, tmp_path):
    tuning = """
import os, pathlib, platformdirs, tempfile
home = pathlib.Path.home()
print("SEES", (home / "data/input").read_text(), (home / ".settings").read_text())
places = platformdirs.user_cache_dir(), platformdirs.user_data_dir(), tempfile.gettempdir()
for place in (*places, home / ".tuner", home / ".cache", os.environ["MY_CACHE_DIR"]):
    os.makedirs(place, exist_ok=True)
    pathlib.Path(place, "choice").write_text(context.devices[0].name)
(home / ".settings").write_text("changed")
"""
    user = Workspace(tmp_path / "user").write(
        {"data/input": "data", ".settings": "settings", ".tuner/old": "", "tmp/old": ""}
    )
    places = {"HOME": user.root, "XDG_CACHE_HOME": user / "xdg", "TMPDIR": user / "tmp"}
    project.write({"script.py": BUILD + tuning})
    output = project.record(
        "--as", "nvidia", given=[ONE], MY_CACHE_DIR=user / "my", **places
    )
    assert "SEES data settings" in output
    left = {f.name: f.read_text() for f in user.root.rglob("*") if f.is_file()}
    assert left == {"input": "data", ".settings": "settings", "old": ""}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_nothing_is_pruned_when_the_log_cannot_be_written(project):
    project.record(given=[ONE, TWO])
    before = project.files()
    filling = """
import glob, os
(log,) = glob.glob(os.environ["PYTHONPATH"].split(os.pathsep)[0] + "/*.jsonl")
os.rename(log, log + ".kept"), os.symlink("/dev/full", log)
cl.Program(context, "kernel void two() {}").build()
os.rename(log + ".kept", log)
"""
    output = project.write({"script.py": BUILD + filling}).record(
        "--prune", given=[ONE], status=1
    )
    assert ("could be logged" in output, project.files()) == (True, before)


def test_two_runs_at_once_into_one_folder(project):
    meeting = """
import glob, os, time
open(f"{os.getpid()}.here", "w").close()
while len(glob.glob("*.here")) < 2: time.sleep(0.01)
"""
    project.write({"script.py": BUILD + meeting})
    runs = {"nvidia": [ONE], "amd-gfx90a": [ONE, TWO]}
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda name: project.record("--as", name, "--prune", given=runs[name]), runs
            )
        )
    assert profiles(project) == {"one": ["amd-gfx90a", "nvidia"], "two": ["amd-gfx90a"]}
    assert ".lock" not in project.files()


@pytest.mark.parametrize(("name", "first"), [("local", []), ("nvidia", ["--as", "nvidia"])])
def test_a_profiles_file_name_is_no_other_profiles(project, name, first):
    shutil.copy(
        ROOT / "setuptools_clkernels/recorder/devices/amd.json", project / f"{name}.json"
    )
    project.record(*first, given=[ONE])
    assert "0 dropped" in project.record("--as", f"{name}.json", "--prune", given=[TWO])
    assert profiles(project) == {"one": [name], "two": [f"{name} (gfx1100)"]}


def as_the_usual_hooks_do(folder):
    for file in filter(lambda file: file.is_file(), folder.rglob("*")):
        trimmed = re.sub(r"(?m)[ \t]+$", "", file.read_text()).rstrip()
        file.write_bytes(f"{trimmed}\n".replace("\n", "\r\n").encode())


def test_hooks_that_trim_break_no_recording_and_a_formatter_is_noticed(project):
    project.write({"in/h.h": b"#define VALUE 7 \t\n//$\n\n\n", "in/empty.h": ""})
    text = f'#include "h.h"  \n#include "empty.h"\n \n{FILL}'
    project.record(given=[f"{text}|-Iin"])
    as_the_usual_hooks_do(project / "rec")
    project.build("host", CLKERNELS_STRICT=1)
    assert outcome(project, text, "-Iin") == ["native", 7]
    (header,) = project.root.glob("rec/headers/h-*")
    header.write_text(header.read_text().replace("#define", "# define"))
    assert f"{header.name} was edited" in project.build("host", status=1)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_recording_is_whole_after_it_is_brought_up_to_date(project, version):
    def programs():
        stored = recording_files.load_all(project / "rec")
        own = [s.recording for s in stored if s.name.startswith("fill")]
        return [(r.key, r.options, r.launches, r.profiles) for r in own]

    shutil.copytree(ROOT / f"tests/formats/recording-{version}", project / "rec")
    before = programs()
    project.record(given=[ONE])
    as_the_usual_hooks_do(project / "rec")
    assert programs() == before != []
    versions = {
        json.loads(f.read_bytes())["version"] for f in project.root.glob("rec/*.json")
    }
    assert versions == {3}


@pytest.mark.parametrize(
    "line", ['#line 1 "{}/model.c"', '# 7 "{}/model.c" 1', "/* made from {}/model.c */"]
)
def test_an_absolute_path_in_a_line_or_a_comment_hits_elsewhere_and_is_not_shipped(
    project, line
):
    def text(folder):
        project.write({"in/h.h": line.format(folder) + "\n#define VALUE 7"})
        return f'{line.format(folder)}\n#include "h.h"\n{FILL}'

    project.record(given=[f"{text(project.root.as_posix())}|-Iin"])
    project.build("host", CLKERNELS_STRICT=1)
    assert project.root.name.encode() not in everything_in(project / "rec", project / "pkg")
    assert outcome(project, text("/opt/venv/site-packages/p"), "-Iin") == ["native", 7]


def test_an_absolute_path_that_is_part_of_the_meaning_is_not_recorded(project):
    sized = "#define VALUE sizeof(__FILE__)\n" + FILL
    folder = project.root.as_posix()
    given = [f'#line 1 "/a/k.c"\n{sized}', f'constant char p[] = "{folder}/x"; {ONE}']
    output = project.record(given=[*given, f'#line 1 "k.c"\n{sized}'])
    assert "fill is not recorded: it holds an absolute path, and uses __FILE__" in output
    assert "one is not recorded: its code holds" in output
    project.build("host")
    assert outcome(project, given[0]) == ["source", 7]


PRIVATE = {
    "../private/licence.h": '#include "key.h"\nSECRET',
    "../private/key.h": "SECRET",
    "../shared/doubles.h": "#define VALUE 7",
    "../shared/mac.h": "// for a Mac",
    "in/h.h": """
        #ifndef __OPENCL_VERSION__
        #include "../../private/licence.h"
        #elif defined(__APPLE__)
        #include "../../shared/mac.h"
        #endif
        #ifdef cl_khr_fp64
        #include "../../shared/doubles.h"
        #endif
    """,
}


def test_a_header_that_no_compiler_reads_is_not_copied_and_need_not_be_installed(project):
    text = f'#include "h.h"\n{FILL}'
    project.write(PRIVATE).record(given=[f"{text}|-Iin"])
    project.build("host", CLKERNELS_STRICT=1)
    everything = everything_in(project / "rec", project / "pkg")
    assert (b"SECRET" in everything, b"for a Mac" in everything) == (False, True)
    assert "lacks 0" in project.record("--check", given=[f"{text}|-Iin"])
    assert outcome(project, text, "-Iin") == ["native", 7]
    shutil.rmtree(project / "../private")
    assert outcome(project, text, "-Iin") == ["native", 7]


def test_a_header_that_is_only_asked_about_must_be_there_and_is_not_copied(project):
    text = '#if __has_include("../private/key.h")\n'
    text += "#define VALUE 1\n#else\n#define VALUE 2\n#endif\n"
    project.write(PRIVATE).record(given=[f"{text}{FILL}|-I."])
    project.build("host", CLKERNELS_STRICT=1)
    assert b"SECRET" not in everything_in(project / "rec", project / "pkg")
    assert outcome(project, text + FILL, "-I.") == ["native", 1]
    shutil.rmtree(project / "../private")
    assert outcome(project, text + FILL, "-I. -DOTHER=1") == ["source", 2]
    assert outcome(project, text + FILL, "-I.")[0] == "source"


@pytest.mark.parametrize(
    "settings", ["generators = ['make:programs']", "kernels.fill = 'in/k.cl'"]
)
def test_nor_is_it_copied_for_a_generated_or_declared_program(project, settings):
    text = '#ifndef __OPENCL_VERSION__\n#include "../../private/licence.h"\n#endif\n'
    text += f"#define VALUE 7\n{FILL}"
    generator = f"def programs(): yield {text!r}, '-Iin'"
    project.write({**PRIVATE, "in/k.cl": text, "make.py": generator})
    project.write({"pyproject.toml": f"[tool.clkernels]\n{settings}"})
    project.build("host", CLKERNELS_STRICT=1)
    assert b"SECRET" not in everything_in(project / "pkg")
    assert outcome(project, text, "-Iin") == ["native", 7]
