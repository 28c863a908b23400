"""The behaviour of a pack once its wheel is installed."""

import multiprocessing
import os
import re
import sys
import zipfile

import pytest

from benchmarks.support import environment_with
from tests.packs.test_pack import SCRIPT, pack, wheels
from tests.support import PRELUDE, needs_the_drivers_world, script


@pytest.fixture
def work(work):
    return work.write({"script.py": SCRIPT})


def files_under(folder):
    return {file for file in folder.rglob("*") if file.is_file()}


def test_a_pack_works_in_every_process_until_it_is_uninstalled(work, cpu):
    output = pack(work, 1, 2)
    assert "It holds 2 of 2 programs" in output
    assert "changed from program to program: VALUE (2 values)" in output
    assert "--late-defines" not in output  # the driver's own code does not support them
    assert "local: 2 of 2 programs prebuilt (100%), which saves" in output
    assert list((work / "dist").iterdir()) == wheels(work)

    python = environment_with(work / "venv", [])
    before = files_under(work / "venv")
    pip = (sys.executable, "-m", "pip", "--python", python)
    work.run(*pip, "install", "--no-index", *wheels(work))

    # It works in an isolated child process, with no home folder.
    # That ignores PYTHONWARNINGS too, so the filter for Intel's build logs is repeated.
    arguments = ["-I", "-W", os.environ["PYTHONWARNINGS"], "script.py", "1", "2", "3"]
    child = f"import subprocess, sys; subprocess.run([sys.executable, *{arguments}])"
    no_home = {
        "HOME": "/proc/none",
        "XDG_CACHE_HOME": "/proc/none",
        "CLKERNELS_CACHE_DIR": "",
    }
    other_caches = {"PYOPENCL_NO_CACHE": 1, "POCL_CACHE_DIR": work / "pocl"}
    output = work.run(python, "-c", child, CLKERNELS_REPORT=1, **no_home, **other_caches)
    assert output.startswith(
        "value 1\nvalue 2\nvalue 3\nclkernels: 2 of 3 programs prebuilt"
    )

    # It imports nothing at start-up, so a program can still configure pyopencl.
    idle = (
        "import sys; print([m for m in sys.modules if m.startswith(('fast', 'pyopencl'))])"
    )
    assert work.run(python, "-c", idle) == "['fast']\n"
    configure = "import os; os.environ['PYOPENCL_NO_CACHE'] = '1'; import pyopencl as cl"
    assert work.run(python, "-c", f"{configure}; print(cl._PYOPENCL_NO_CACHE)") == "True\n"
    work.run(python, "-c", "import setuptools_clkernels", status=1)

    work.run(*pip, "uninstall", "-y", "fast")
    assert files_under(work / "venv") == before
    assert not list(work.root.glob("venv/**/fast*"))


def test_packs_and_a_packages_own_loader_work_together(work, cpu):
    work.declare().build("host")
    declared = "from pkg._clkernels import *; k = load_kernel('fill', defines={'VALUE': 5})"
    pack(work, 1, name="one")
    work.cli(
        "pack", "--name", "Two", "--into", "dist", "--", sys.executable, "-c", declared
    )
    python = environment_with(work / "venv", wheels(work))
    outcomes = work.python(script("packs/packs_and_package"), python)
    assert outcomes == [["native", 1], ["native", 7], ["source", 3], ["native", 5]]

    # A pack can be made while one is installed. Its wheel replaces the earlier wheel.
    earlier_wheels = wheels(work)
    output = work.cli("pack", "--name=one", "--into=dist", "--", python, "script.py", 1, 2)
    assert "removed the earlier pack" in output
    assert len(wheels(work)) == 2
    assert len({*earlier_wheels, *wheels(work)}) != 2
    assert len(work.artifacts(wheels(work)[0])) == 2


@needs_the_drivers_world
def test_with_pocls_cache_off_a_program_survives_the_release_of_an_equal_one(work, pocl):
    """Otherwise a process aborts if another releases the same program during its launch."""
    pack(work, 1)
    python = environment_with(work / "venv", wheels(work))
    job = PRELUDE + script("packs/release_one_of_two")
    variables = {"POCL_KERNEL_CACHE": 0, "POCL_CACHE_DIR": "pocl", "CLKERNELS_REPORT": 1}
    output = work.run(python, "-c", job, **variables)
    assert output.startswith("folders 1 value 1\nclkernels: 2 of 2 programs prebuilt")


def test_a_pack_keeps_a_programs_hash_and_reports_if_only_workers_import_pyopencl(
    work, cpu
):
    pack(work, 1)
    python = environment_with(work / "venv", wheels(work))
    work.write({"job.py": script("packs/only_workers_import")})
    output = work.run(python, "job.py", CLKERNELS_REPORT=1)
    assert "[True, True]\nclkernels: 1 of 2 programs prebuilt" in output
    assert "0 of 0" not in output


def test_doctor_reports_an_inactive_pack_and_packages_that_have_changed(work, cpu):
    dist_info = "own/helper-1.dist-info"
    work.write({"own/helper.py": "", f"{dist_info}/top_level.txt": "helper"})
    work.write({f"{dist_info}/METADATA": "Name: Helper\nVersion: 1\n"})
    work.write({"script.py": "import helper\n" + SCRIPT})
    output = pack(work, 1, options=("--late-defines", "VALUE"), PYTHONPATH="own")
    assert "--late-defines has no effect on code for host" in output

    # Python does not read .pth files on PYTHONPATH, so the pack is inactive there.
    with zipfile.ZipFile(wheels(work)[0]) as archive:
        archive.extractall(work / "own")
    work.write({f"{dist_info}/METADATA": "Name: Helper\nVersion: 2\n"})
    output = work.cli("doctor", "fast", PYTHONPATH="own")
    assert "have the job `import fast`" in output
    assert "native" not in output
    for report in (output, work.cli("doctor", "own/fast")):
        assert re.findall(r"(?m)^  (.*) here$", report) == ["Helper 1 is 2"]

    module, _, function = (work / "own/fast.start").read_text().strip().partition(":")
    for start in ("import fast", f"import {module}; {module}.{function}()"):
        command = sys.executable, "-c", f"{start}\n{SCRIPT}", 1
        assert "1 of 1 programs" in work.run(*command, PYTHONPATH="own", CLKERNELS_REPORT=1)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_the_report_counts_the_programs_of_workers(work, cpu, method):
    work.declare().write({"job.py": script("packs/build_in_workers")}).install("host")
    output = work.run(sys.executable, "job.py", method, CLKERNELS_REPORT=1)
    assert "1 of 2 programs prebuilt" in output
