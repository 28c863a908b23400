"""A recording is the same on every run, and its prebuilt code is found afterwards."""

import json
import re
import shutil
import sys

import pytest

from setuptools_clkernels.runtime.pocl import MOST_OPEN_LAUNCHES
from tests.support import FILL, PRELUDE, needs_links, needs_the_drivers_world, script

SETTINGS = "[tool.clkernels]\nrecordings = ['rec']"
# Headers with equal names in several folders. The test adds a link to away/linked.h.
HEADERS = {
    "in/x/same.h": '#include "own.h"',
    "in/y/same.h": '#include "own.h"',
    "in/x/own.h": "#define X 3",
    "in/y/own.h": "#define Y 4",
    "in/own.h": "#define LINKED 2",
    "away/own.h": "#define LINKED 1",
    "away/linked.h": '#include "own.h"',
}


@pytest.fixture
def recorded(work, pocl):
    """A project with one run recorded. The folders ../one and ../two have equal headers."""
    work.write({"script.py": script("recorder/parent_and_child")})
    work.write({"pyproject.toml": "[tool.clkernels]"})
    for folder in ("../one", "../two"):
        work.write({f"{folder}/h.h": '#include "g.h"', f"{folder}/g.h": "#define VALUE 1"})
    work.build("spirv")
    record(work, "../one", 24)
    return work.write({"pyproject.toml": SETTINGS})


def record(work, include_folder, size):
    command = sys.executable, "-u", "script.py", include_folder, size, 1
    return work.cli("record", "--into", "rec", "--", *command, status=3)


def contents(work):
    files = (work / "rec").rglob("*")
    return {file.name: file.read_text() for file in files if file.is_file()}


@needs_the_drivers_world
def test_recordings_do_not_depend_on_folders_and_launches_are_merged(recorded):
    first = contents(recorded)
    assert len(first) == 5  # one program from each process, their text, and two headers
    assert not any(str(recorded.root.parent) in text for text in first.values())
    assert "2 programs recorded in rec, 0 of them new" in record(recorded, "../two", 24)
    assert contents(recorded) == first

    record(recorded, "../one", 6)
    for file in (recorded / "rec").glob("*.json"):
        launches = json.loads(file.read_text())["launches"]
        assert [launch["global_size"] for launch in launches] == [[6], [24]]


@needs_the_drivers_world
def test_recorded_programs_are_found_with_code_for_their_launch_sizes(recorded):
    recorded.build("host,spirv", CLKERNELS_STRICT=1)
    assert recorded.targets() == ["host", "host", "spirv", "spirv"]
    cache = recorded.root.parent / "pocl"
    command = sys.executable, "-u", "script.py", "../two", 24, 1
    output = recorded.run(*command, status=3, POCL_CACHE_DIR=cache, POCL_DEBUG="llvm")
    assert "FORMAT native" in output
    assert "llvm_codegen" not in output

    # Programs are also recorded when they are loaded from prebuilt code.
    before = contents(recorded)
    shutil.rmtree(recorded / "rec")
    record(recorded, "../one", 24)
    assert contents(recorded) == before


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
def test_a_recorded_program_gives_the_same_result_as_the_drivers_own_build(
    work, use_driver, driver, formats, lines, options, expected
):
    use_driver(driver)
    work.write({**HEADERS, "pyproject.toml": SETTINGS})
    (work / "in/linked.h").symlink_to("../away/linked.h")
    text = f"{lines}\n{FILL}"
    options = f"-Iin {options}"
    context = "context = cl.create_some_context(False); "
    kernel = f"Program(context, {text!r}).build({options!r}).fill"

    with_pyopencl = f"{PRELUDE}{context}assert value_of(cl.{kernel}) == {expected}"
    work.cli("record", "--into", "rec", "--", sys.executable, "-c", with_pyopencl)
    work.build("host" if formats == "native" else "spirv", CLKERNELS_STRICT=1)
    found = work.python(f"{context}answer(outcome({kernel}))", CLKERNELS_FORMATS=formats)
    assert found == [formats, expected]


@needs_the_drivers_world
def test_only_a_limited_number_of_launch_sizes_is_prebuilt(work, pocl):
    command = sys.executable, "-c", script("recorder/sweep_sizes"), MOST_OPEN_LAUNCHES + 3
    work.cli("record", "--into", "rec", "--", *command)
    work.write({"pyproject.toml": SETTINGS}).build("host")
    (program,) = work.index().programs()
    binary = work.index().read_code(program.artifacts[0])
    prebuilt_sizes = set(re.findall(rb"/\d+-1-1-goffs0", binary))
    assert 0 < len(prebuilt_sizes) <= MOST_OPEN_LAUNCHES
