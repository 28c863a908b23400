"""No file that we produce tells of the machine that made it, or holds what was not asked for."""

import shutil
import socket
import sys
import tarfile
from pathlib import Path

import pytest

from tests.hooks.test_backends import BACKENDS, LOAD, build, install, project
from tests.support import FILL, Workspace, everything_in, require_compiler

SCRIPT = """
import pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(context := cl.create_some_context(False))
(cl.array.zeros(queue, 9, "c8") * 2).get()
"""


def assert_tells_nothing(tmp_path, *files):
    everything = everything_in(*files)
    private = [tmp_path.name, "a-secret-value", "own-tmp", sys.prefix, f"{Path.home()}/"]
    if len(socket.gethostname()) > 7:  # a shorter one occurs by chance
        private.append(socket.gethostname())
    found = {text: everything.partition(text.encode())[2][:80] for text in private}
    assert {
        text: after for text, after in found.items() if text.encode() in everything
    } == {}


@pytest.fixture
def variables(tmp_path, monkeypatch):
    (tmp_path / "own-tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "own-tmp"))
    monkeypatch.setenv("MY_TOKEN", "a-secret-value")


@pytest.mark.parametrize("driver", ["system-pocl", "pypi-pocl", "intel"])
def test_recordings_profiles_and_packs_of_each_driver(
    work, use_driver, variables, tmp_path, driver
):
    use_driver(driver)
    work.cli("record", "--into", "out/rec", "--", sys.executable, "-c", SCRIPT)
    work.cli("profile", "--save", "out/profile.json")
    work.cli("pack", "--name", "ours", "--into", "out", "--recording", "out/rec")
    assert b"__kernel" in everything_in(*work.root.glob("out/*.whl"))
    assert_tells_nothing(tmp_path, work / "out")


def test_a_bundle_of_each_target_with_the_reasons_for_what_it_lacks(
    work, cpu, variables, tmp_path
):
    targets = ["spirv", "host", "nvidia:sm_90", "nvidia:ptx", "amd:gfx1100", "intel:tgllp"]
    for target in targets:
        require_compiler(target)
    work.write({"cl/bad.cl": "kernel void k() { intel_nonsense(); }"})
    work.declare("kernels.bad = 'cl/bad.cl'")
    work.cli("build", "--targets", ",".join(targets), "--bundle", "all.zip")
    assert work.targets("all.zip") == sorted(targets)
    assert b"'intel_nonsense'" in everything_in(work / "all.zip")
    assert_tells_nothing(tmp_path, work / "all.zip")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("has_run_init", [False, True])
def test_a_checkout_after_an_editable_install(
    work, cpu, variables, tmp_path, backend, has_run_init
):
    project(work, "src", backend, settings="targets = ['host']").write(
        {"MANIFEST.in": "graft src"}
    )
    if has_run_init:
        before = (work / "pyproject.toml").read_text()
        work.cli("init")
        work.write(
            {"pyproject.toml": before}
        )  # which would name this checkout of the plugin
    python = install(work, "-e", ".")
    assert_tells_nothing(tmp_path, work / "src/pkg")

    copy = Workspace(Path(shutil.copytree(work.root, tmp_path / "copy")))
    assert copy.python(LOAD, python, PYTHONPATH="src", PYTHONDONTWRITEBYTECODE=1) == [
        "source",
        7,
    ]
    copy.write({"cl/in/h.h": "#define VALUE 8"})
    assert copy.python(LOAD, python, PYTHONPATH="src", PYTHONDONTWRITEBYTECODE=1) == [
        "source",
        8,
    ]

    build(work, "--sdist", "--skip-dependency-check")
    with tarfile.open(work / "dist/pkg-1.tar.gz") as sdist:
        ours = [file.name for file in sdist if file.isfile() and "_clkernels" in file.name]
    assert ours == (["pkg-1/src/pkg/_clkernels/__init__.py"] if has_run_init else [])
    assert_tells_nothing(tmp_path, work / "dist")


def test_include_of_a_macro_ships_the_headers_that_are_reached_or_named(work, cpu):
    headers = {
        f"cl/{name}.h": f"#define VALUE {n} // {name}" for n, name in enumerate("abc")
    }
    headers |= {"cl/more/d.h": '#include "../c.h"', "cl/secrets.h": "SECRET"}
    kernel = """matrix = { H = ['"a.h"', '"b.h"'] }\nheaders = ['cl/more/*.h']"""
    work.write(headers).declare("", kernel, f"#include H\n{FILL}").build("host")
    assert b"SECRET" not in everything_in(work / "pkg")
    shutil.rmtree(work / "cl"), (work / "pyproject.toml").unlink()
    code = "answer([outcome(load_kernel('fill', defines={'H': f'\"{h}\"'})) for h in %r])"
    assert work.python(code % ["b.h", "more/d.h"]) == [["native", 1], ["source", 2]]
    work.declare("", "headers = ['gone/*.h']")
    assert "no file matches 'gone/*.h'" in work.build("host", status=1)
