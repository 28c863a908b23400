"""No file that we produce reveals the machine that made it, or includes unrelated files."""

import shutil
import socket
import sys
import tarfile
from pathlib import Path

import pytest

from tests.hooks.projects import BACKENDS, LOAD, build, install, project
from tests.support import FILL, Workspace, everything_in, require_compiler

SCRIPT = """
import pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(context := cl.create_some_context(False))
(cl.array.zeros(queue, 9, "c8") * 2).get()
"""


def assert_nothing_private(tmp_path, *files):
    """Assert that the files contain no path, host name or secret of this machine."""
    everything = everything_in(*files)
    private = [tmp_path.name, "a-secret-value", "own-tmp", sys.prefix, f"{Path.home()}/"]
    if len(socket.gethostname()) > 7:  # a shorter one occurs by chance
        private.append(socket.gethostname())
    leaks = {}  # each private text that was found, and the bytes that follow it
    for text in private:
        _, found, after = everything.partition(text.encode())
        if found:
            leaks[text] = after[:80]
    assert leaks == {}


@pytest.fixture
def variables(tmp_path, monkeypatch):
    """Set environment variables whose values must not appear in any output file."""
    (tmp_path / "own-tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "own-tmp"))
    monkeypatch.setenv("MY_TOKEN", "a-secret-value")


@pytest.mark.parametrize("driver", ["system-pocl", "pypi-pocl", "intel"])
def test_recordings_profiles_and_packs_hold_nothing_private(
    work, use_driver, variables, tmp_path, driver
):
    use_driver(driver)
    work.cli("record", "--into", "out/rec", "--", sys.executable, "-c", SCRIPT)
    work.cli("profile", "--save", "out/profile.json")
    work.cli("pack", "--name", "ours", "--into", "out", "--recording", "out/rec")
    assert b"__kernel" in everything_in(*work.root.glob("out/*.whl"))
    assert_nothing_private(tmp_path, work / "out")


def test_a_bundle_and_its_error_logs_hold_nothing_private(work, cpu, variables, tmp_path):
    targets = ["spirv", "host", "nvidia:sm_90", "nvidia:ptx", "amd:gfx1100", "intel:tgllp"]
    for target in targets:
        require_compiler(target)
    work.write({"cl/bad.cl": "kernel void k() { intel_nonsense(); }"})
    work.declare("kernels.bad = 'cl/bad.cl'")
    work.cli("build", "--targets", ",".join(targets), "--bundle", "all.zip")
    assert work.targets("all.zip") == sorted(targets)
    assert b"'intel_nonsense'" in everything_in(work / "all.zip")
    assert_nothing_private(tmp_path, work / "all.zip")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("has_run_init", [False, True])
def test_an_editable_install_leaves_nothing_private_in_the_checkout(
    work, cpu, variables, tmp_path, backend, has_run_init
):
    project(work, "src", backend, settings="targets = ['host']")
    work.write({"MANIFEST.in": "graft src"})
    if has_run_init:
        before = (work / "pyproject.toml").read_text()
        work.cli("init")
        # Undo the build requirement, which has the path of this checkout of the plugin.
        work.write({"pyproject.toml": before})
    python = install(work, "-e", ".")
    assert_nothing_private(tmp_path, work / "src/pkg")

    copy = Workspace(Path(shutil.copytree(work.root, tmp_path / "copy")))
    environment = {"PYTHONPATH": "src", "PYTHONDONTWRITEBYTECODE": 1}
    assert copy.python(LOAD, python, **environment) == ["source", 7]
    copy.write({"cl/in/h.h": "#define VALUE 8"})
    assert copy.python(LOAD, python, **environment) == ["source", 8]

    build(work, "--sdist", "--skip-dependency-check")
    with tarfile.open(work / "dist/pkg-1.tar.gz") as sdist:
        ours = [file.name for file in sdist if file.isfile() and "_clkernels" in file.name]
    assert ours == (["pkg-1/src/pkg/_clkernels/__init__.py"] if has_run_init else [])
    assert_nothing_private(tmp_path, work / "dist")


def test_an_include_of_a_macro_ships_only_used_or_listed_headers(work, cpu):
    headers = {
        f"cl/{name}.h": f"#define VALUE {n} // {name}" for n, name in enumerate("abc")
    }
    headers |= {"cl/more/d.h": '#include "../c.h"', "cl/secrets.h": "SECRET"}
    kernel = """matrix = { H = ['"a.h"', '"b.h"'] }\nheaders = ['cl/more/*.h']"""
    work.write(headers).declare("", kernel, f"#include H\n{FILL}").build("host")
    assert b"SECRET" not in everything_in(work / "pkg")
    shutil.rmtree(work / "cl")
    (work / "pyproject.toml").unlink()
    code = "answer([outcome(load_kernel('fill', defines={'H': f'\"{h}\"'})) for h in %r])"
    assert work.python(code % ["b.h", "more/d.h"]) == [["native", 1], ["source", 2]]
    work.declare("", "headers = ['gone/*.h']")
    assert "no file matches 'gone/*.h'" in work.build("host", status=1)
