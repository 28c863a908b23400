import json
import re
import shutil
import sys

import pytest

from setuptools_clkernels.errors import ConfigError
from setuptools_clkernels.project import recording_files
from setuptools_clkernels.runtime.pocl import MOST_OPEN_LAUNCHES
from tests.support import (
    FILL,
    PRELUDE,
    ROOT,
    needs_links,
    needs_posix,
    needs_the_drivers_world,
)

SCRIPT = f"""{PRELUDE}
import subprocess, pyopencl.array
from pkg._clkernels import Program, origin
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
folder = os.path.abspath(sys.argv[1])
size, depth = map(int, sys.argv[2:])
text = '#include "h.h"\\n' + {FILL!r}
kernel = Program(context, text).build(["-I", folder, f"-DDEPTH={{depth}}"]).fill
kernel(queue, (size,), None, cl.array.empty(queue, size, "i4").data).wait()
if depth:
    subprocess.run([sys.executable, *sys.argv[:3], "0"], check=True)
    print("FORMAT", origin(kernel).format)
    os._exit(3)
"""


@pytest.fixture
def recorded(work, pocl):
    work.write({"script.py": SCRIPT, "pyproject.toml": "[tool.clkernels]"})
    for folder in ("one", "two"):
        work.write(
            {
                f"../{folder}/h.h": '#include "g.h"',
                f"../{folder}/g.h": "#define VALUE 1",
            }
        )
    work.build("spirv")
    record(work, "../one", 24)
    return work.write({"pyproject.toml": "[tool.clkernels]\nrecordings = ['rec']"})


def record(work, folder, size):
    command = sys.executable, "-u", "script.py", folder, size, 1
    return work.cli("record", "--into", "rec", "--", *command, status=3)


def contents(work):
    return {f.name: f.read_text() for f in (work / "rec").rglob("*") if f.is_file()}


@needs_the_drivers_world
def test_recordings_are_stable_portable_and_merge(recorded):
    first = contents(recorded)
    assert len(first) == 5  # a program of each process, their source, and two headers
    assert not any(str(recorded.root.parent) in text for text in first.values())
    assert "2 programs recorded in rec, 0 of them new" in record(recorded, "../two", 24)
    assert contents(recorded) == first
    record(recorded, "../one", 6)
    for file in (recorded / "rec").glob("*.json"):
        launches = json.loads(file.read_text())["launches"]
        assert [launch["global_size"] for launch in launches] == [[6], [24]]


@needs_the_drivers_world
def test_recorded_programs_are_found_with_their_launch_shapes(recorded):
    recorded.build("host,spirv", CLKERNELS_STRICT=1)
    assert recorded.targets() == ["host", "host", "spirv", "spirv"]
    cache = recorded.root.parent / "pocl"
    command = sys.executable, "-u", "script.py", "../two", 24, 1
    output = recorded.run(*command, status=3, POCL_CACHE_DIR=cache, POCL_DEBUG="llvm")
    assert "FORMAT native" in output
    assert "llvm_codegen" not in output
    # Programs that load prebuilt are recorded all the same.
    before = contents(recorded)
    shutil.rmtree(recorded / "rec")
    record(recorded, "../one", 24)
    assert contents(recorded) == before


@needs_posix
def test_a_python_without_the_plugin_and_its_own_sitecustomize(work, pocl):
    work.write(
        {"site/sitecustomize.py": "import sys; sys.modules['setuptools_clkernels'] = None"}
    )
    code = """if True:
        import sys, pyopencl as cl, pyopencl.array
        assert sys.modules["setuptools_clkernels"] is None
        queue = cl.CommandQueue(cl.create_some_context(False))
        (cl.array.zeros(queue, 9, "f4") + 1).get()  # PoCL crashes if left at work
    """
    script = "import os, sys; os.environ['PYTHONPATH'] += os.pathsep + 'site';"
    script += "os.execv(sys.executable, [sys.executable, '-c', sys.argv[1]])"
    output = work.cli("record", "--into", "rec", "--", sys.executable, "-c", script, code)
    assert "1 programs recorded" in output


def test_commands_that_are_missing_or_build_nothing(work):
    assert "'no-such' was not found" in work.cli(
        "record", "--into", "r", "no-such", status=1
    )
    assert "built nothing" in work.cli(
        "record", "--into", "r", "--", sys.executable, "-V", status=1
    )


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
    file.write_text(json.dumps({**json.loads(file.read_text()), **change}))
    with pytest.raises(ConfigError, match=expected):
        recording_files.read_folders(tmp_path, ["rec"])


def test_a_kernel_that_outlives_its_program(work, intel):
    code = f"""{PRELUDE}
context = cl.create_some_context(False)
assert value_of(cl.Program(context, {FILL!r}).build("-DVALUE=7").fill) == 7
"""
    work.cli("record", "--into", "rec", "--", sys.executable, "-c", code)
    (program,) = recording_files.read_folders(work.root, ["rec"]).programs
    assert [launch.local_size for launch in program.launches] == [(4,)]


HEADERS = {
    "in/x/same.h": '#include "own.h"',
    "in/y/same.h": '#include "own.h"',
    "in/x/own.h": "#define X 3",
    "in/y/own.h": "#define Y 4",
    "in/own.h": "#define LINKED 2",
    "away/own.h": "#define LINKED 1",
    "away/linked.h": '#include "own.h"',
}


@pytest.mark.parametrize(("driver", "formats"), [("pocl", "native"), ("intel", "spirv")])
@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        ('#include "x/same.h"\n#include "y/same.h"', "-DVALUE=X*Y", 12),
        ('#include "linked.h"', "-DVALUE=LINKED", 2),
        ("", "-DVALUE=CHAR_BIT -DCHAR_BIT=(1<<2)", 8),
    ],
)
@needs_links
def test_a_recording_means_what_the_driver_read(
    work, use_driver, driver, formats, lines, options, expected
):
    use_driver(driver)
    work.write({**HEADERS, "pyproject.toml": "[tool.clkernels]\nrecordings = ['rec']"})
    (work / "in/linked.h").symlink_to("../away/linked.h")
    text, options = f"{lines}\n{FILL}", f"-Iin {options}"
    context = "context = cl.create_some_context(False); "
    kernel = f"Program(context, {text!r}).build({options!r}).fill"
    plain = f"{PRELUDE}{context}assert value_of(cl.{kernel}) == {expected}"
    work.cli("record", "--into", "rec", "--", sys.executable, "-c", plain)
    work.build("host" if formats == "native" else "spirv", CLKERNELS_STRICT=1)
    found = work.python(f"{context}answer(outcome({kernel}))", CLKERNELS_FORMATS=formats)
    assert found == [formats, expected]


@needs_the_drivers_world
def test_only_the_largest_launches_of_a_sweep_are_built_in(work, pocl):
    sweep = f"""
context = cl.create_some_context(False)
queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 400)
kernel = Program(context, {FILL!r}).build("-DVALUE=1").fill
for size in range(1, {MOST_OPEN_LAUNCHES} + 4):
    kernel(queue, (size,), None, out).wait()
"""
    plain = f"{PRELUDE}Program = cl.Program{sweep}"
    work.cli("record", "--into", "rec", "--", sys.executable, "-c", plain)
    work.write({"pyproject.toml": "[tool.clkernels]\nrecordings = ['rec']"}).build("host")
    (record,) = work.index().programs()
    binary = work.index().read(record.artifacts[0].digest)
    assert 0 < len(set(re.findall(rb"/\d+-1-1-goffs0", binary))) <= MOST_OPEN_LAUNCHES
