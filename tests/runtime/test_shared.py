"""Where loaders, pyopencl and the recorder meet."""

import json
import shutil
import sys
import zipfile
from importlib import metadata

import pytest

from benchmarks.support import environment_with
from tests.support import FILL, ROOT, needs_the_drivers_world, needs_utf8_pth, script

PATCH = "from pkg._clkernels import origin, patch_pyopencl\npatch_pyopencl()\n"
BUILD = f"""
import pyopencl as cl
context = cl.create_some_context(interactive=False)
programs = [cl.Program(context, {FILL!r}).build(f"-DVALUE={{n}}") for n in (7, 8)]
"""
TELL = "print(*(origin(program).format for program in programs))"
NO_PLUGIN = "import sys; sys.modules['setuptools_clkernels'] = None\n"


@pytest.fixture(params=["wheel", "built checkout", "checkout", "no plugin"])
def run(request, work, cpu):
    """Runs code beside the package in each of its states. `best` is what it can give."""
    work.declare("package = 'pkg'").write({"pkg/__init__.py": ""})
    if request.param != "wheel":
        work.cli("init")
    if request.param == "wheel":
        work.install("host")
    elif request.param == "built checkout":
        work.build("host")
    head = NO_PLUGIN * (request.param == "no plugin")

    def run_code(code):
        return work.run(sys.executable, "-c", head + code).split()

    run_code.best = "source" if request.param in ("checkout", "no plugin") else "native"
    return run_code


def test_patching_waits_for_pyopencl_and_bears_its_absence(run):
    heavy = "import sys; print('pyopencl' in sys.modules or 'numpy' in sys.modules)\n"
    assert run(PATCH + heavy + BUILD + TELL) == ["False", run.best, "source"]
    assert run(f"import pyopencl\n{PATCH}{BUILD}{TELL}") == [run.best, "source"]
    assert run(f"import sys; sys.modules['pyopencl'] = None\n{PATCH}print('on')") == ["on"]
    mock = "import sys, unittest.mock as m; sys.modules['pyopencl'] = cl = m.MagicMock()\n"
    untouched = (
        "print(isinstance(cl.Program.build, m.MagicMock)); del sys.modules['pyopencl']\n"
    )
    assert run(mock + PATCH + untouched + BUILD + TELL) == ["True", run.best, "source"]


def test_pyopencl_is_imported_as_it_would_be(work, cpu):
    work.declare().install("host")
    code = f"""{PATCH}
import importlib.util, pkgutil, sys
finders = len(sys.meta_path)
assert importlib.util.find_spec("pyopencl") and pkgutil.get_data("pyopencl", "cl/pyopencl-airy.cl")
import pyopencl
print(type(pyopencl.__loader__).__name__, finders - len(sys.meta_path))
print([name for name in vars(pyopencl) if "clkernels" in name])
"""
    assert work.run(sys.executable, "-c", code).split() == ["SourceFileLoader", "0", "[]"]


@pytest.mark.parametrize("kind", ["Program", "cl.Program"])
@needs_the_drivers_world
def test_pyopencls_warnings_name_the_callers_line(work, cpu, kind):
    work.declare().install("host")
    found = work.python(script("runtime/warnings_of_pyopencl"), CLASS=kind)
    # Release 2025.1 does not yet warn of a kernel's second retrieval.
    assert found == ["<string>"] * (4 if metadata.version("pyopencl") == "2025.1" else 5)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_loaders_of_this_and_an_earlier_release_share_a_process(work, intel, version):
    for name, value in (("pkg", 7), ("other", 8)):
        work.declare("", f"defines = {{ VALUE = {value} }}").install("host", name=name)
    with zipfile.ZipFile(ROOT / f"tests/formats/wheel-{version}.zip") as wheel:
        wheel.extractall(work / "earlier")
    shutil.move(work / "earlier/pkg", work / "old")
    for order in (
        ["pkg", "other", "old"],
        ["old", "other", "pkg"],
        ["pkg", "old", "other"],
    ):
        patches = "".join(
            f"import {n}._clkernels as k; k.patch_pyopencl()\n" for n in order
        )
        code = f"""{patches}{BUILD}
import old._clkernels as old
told = [[ask(program).format for program in programs] for ask in (origin, old.origin)]
answer([value_of(program.fill) for program in programs], told)"""
        values, told = work.python(code)
        assert values == [7, 8]
        if version >= 3:  # earlier loaders patch pyopencl each for itself, and cannot tell
            assert told == [["native", "native"]] * 2


def test_wheels_and_packs_of_this_and_the_last_release_share_a_process(work, spirv):
    for sample in ("wheel-4", "pack-4"):
        shutil.unpack_archive(ROOT / f"tests/formats/{sample}.zip", work / sample)
    shutil.move(work / "wheel-4/pkg", work / "old")
    shutil.move(work / "pack-4/old_pack", work / "old_pack")
    job = sys.executable, "-c", BUILD.replace("(7, 8)", "(50,)")
    work.cli("pack", "--name=new_pack", "--into=.", "--", *job)
    shutil.unpack_archive(next(work.root.glob("new_pack*.whl")), work.root, "zip")
    work.declare().install("host")
    work.write({"in/h.h": "#pragma once\n#define VALUE (N + 1)\n"})
    packages = ["old", "old_pack", "pkg", "new_pack"]
    for order in (packages, packages[::-1], packages[1:] + packages[:1]):
        found = work.python(
            script("runtime/two_releases"), ORDER=" ".join(order), PYOPENCL_NO_CACHE=1
        )
        assert found == [
            [5, "spirv", "spirv"],
            [40, "spirv", "spirv"],
            [7, "native", "native"],
            [50, "native", "native"],
            [60, "source", "source"],
        ]


@pytest.mark.parametrize(
    "first", ["import pyopencl", PATCH.replace("\n", "; ") + "import pyopencl"]
)
@needs_utf8_pth
def test_the_recorder_sees_every_build_whatever_imported_pyopencl(work, cpu, first):
    work.declare().install("host")
    python = environment_with(work / "venv", [])
    site = next(work.root.glob("venv/**/outer.pth")).parent
    (site / "z.pth").write_text(f"{work.root}\nimport sys; {first}\n", "utf-8")
    command = "--", python, "-c", BUILD
    assert "2 programs recorded" in work.cli("record", "--into", "recorded", *command)
    output = work.cli("coverage", "pkg", "--as", "nvidia", "--json", *command)
    assert json.loads(output[output.index("{") :])["profiles"]["nvidia"]["programs"] == 2


def test_the_report_is_one_line_for_all_loaders(work, cpu):
    work.declare().install("host")
    work.install("host", name="other")
    code = f"import other._clkernels as k\n{PATCH}{BUILD}k.load_kernel('fill', context)\n"
    code += "k.load_kernel('fill', context, defines={'VALUE': 9})"
    (line,) = work.run(sys.executable, "-c", code, CLKERNELS_REPORT=1).splitlines()
    assert line.startswith("clkernels: 2 of 4 programs prebuilt, ")
    assert float(line.split()[6]) > 0
    assert work.run(sys.executable, "-c", code, CLKERNELS_REPORT=0) == ""


def test_a_pack_serves_a_miss_by_name_even_where_source_is_forbidden(work, cpu):
    work.declare().install("")
    load = "import pkg._clkernels as k; print(k.origin(k.load_kernel('fill')).format)"
    work.cli("pack", "--name=ours", "--into=.", "--", sys.executable, "-c", load)
    shutil.unpack_archive(next(work.root.glob("ours-*.whl")), work.root, "zip")
    command = sys.executable, "-c", f"import ours; {load}"
    assert work.run(*command, CLKERNELS_FORMATS="native").split() == ["native"]
