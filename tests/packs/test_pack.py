"""`clkernels pack`, with real drivers and installed wheels."""

import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from benchmarks.support import CLKERNELS, environment_with
from tests.support import (
    FILL,
    PRELUDE,
    needs_posix,
    needs_the_drivers_world,
    require_compiler,
)

SCRIPT = f"""{PRELUDE}
sys.excepthook = lambda *_: None
warnings.filterwarnings("ignore", module="pytools")  # with pyopencl 2025.1
context = cl.create_some_context(interactive=False)
for value in sys.argv[1:]:
    program = cl.Program(context, {FILL!r}).build(f"-DVALUE={{value}}")
    print("value", value_of(program.fill))
"""


@pytest.fixture
def work(work):
    return work.write({"script.py": SCRIPT})


def pack(work, *values, name="fast", options=(), **how):
    command = "--", sys.executable, "script.py", *values
    return work.cli("pack", "--name", name, "--into", "dist", *options, *command, **how)


def wheels(work):
    return sorted(work.root.glob("dist/*.whl"))


def files_under(folder):
    return {file for file in folder.rglob("*") if file.is_file()}


def test_it_serves_every_process_until_it_is_uninstalled(work, cpu):
    output = pack(work, 1, 2)
    assert "It holds 2 of 2 programs" in output
    assert "changed from program to program: VALUE (2 values)" in output
    assert "--late-defines" not in output  # the driver's own code cannot take them
    assert "local: 2 of 2 programs prebuilt (100%), which saves" in output
    assert list((work / "dist").iterdir()) == wheels(work)
    python = environment_with(work / "venv", [])
    before, pip = (
        files_under(work / "venv"),
        (sys.executable, "-m", "pip", "--python", python),
    )
    work.run(*pip, "install", "--no-index", *wheels(work))
    child = "import subprocess, sys; subprocess.run([sys.executable, '-I', 'script.py', *'123'])"
    homeless = {
        "HOME": "/proc/none",
        "XDG_CACHE_HOME": "/proc/none",
        "CLKERNELS_CACHE_DIR": "",
    }
    drivers_own = {"PYOPENCL_NO_CACHE": 1, "POCL_CACHE_DIR": work / "pocl"}
    output = work.run(python, "-c", child, CLKERNELS_REPORT=1, **homeless, **drivers_own)
    assert output.startswith(
        "value 1\nvalue 2\nvalue 3\nclkernels: 2 of 3 programs prebuilt"
    )

    idle = (
        "import sys; print([m for m in sys.modules if m.startswith(('fast', 'pyopencl'))])"
    )
    assert work.run(python, "-c", idle) == "['fast']\n"
    own = "import os; os.environ['PYOPENCL_NO_CACHE'] = '1'; import pyopencl as cl"
    assert work.run(python, "-c", f"{own}; print(cl._PYOPENCL_NO_CACHE)") == "True\n"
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
    code = f"""
        patch_pyopencl()
        def build(n):
            return cl.Program(default_context(), {FILL!r}).build(f"-DVALUE={{n}}")
        programs, kernel = [*map(build, (1, 7, 3))], load_kernel("fill", defines={{"VALUE": 5}})
        answer([outcome(own) for own in (*(p.fill for p in programs), kernel)])
    """
    assert work.python(code, python) == [
        ["native", 1],
        ["native", 7],
        ["source", 3],
        ["native", 5],
    ]
    # A pack is made as well where one is installed, and replaces the earlier wheel.
    first = wheels(work)
    output = work.cli("pack", "--name=one", "--into=dist", "--", python, "script.py", 1, 2)
    assert "removed the earlier pack" in output
    assert len(wheels(work)) == 2 != len({*first, *wheels(work)})
    assert len(work.artifacts(wheels(work)[0])) == 2


def test_with_no_gpu_it_packs_for_nvidia(work, cpu):
    require_compiler("nvidia")
    output = pack(work, 1, 2, options=("--as", "nvidia", "--late-defines", "VALUE"))
    assert "2 for nvidia:sm_90, by clang" in output
    assert "changed from program" not in output
    (wheel,) = wheels(work)
    assert wheel.name.endswith("-py3-none-any.whl")
    assert {target.partition(":")[0] for target in work.targets(wheel)} == {"nvidia"}
    with zipfile.ZipFile(wheel) as archive:
        assert "fast/_clkernels/NOTICES" in archive.namelist()
    python = environment_with(work / "venv", [wheel])
    output = work.cli(
        "coverage", wheel, "--as=nvidia", "--json", "--", python, "script.py", 77
    )
    report = json.loads(output[output.index("{") :])["profiles"]["nvidia"]
    assert (report["programs"], report["prebuilt"]) == (1, 1)


def test_a_failed_command_gives_no_wheel_and_keeps_its_recording(work, cpu):
    output = pack(work, 1, "mistake", status=1)
    assert "the command exited with status 1, so there is no pack" in output
    (folder,) = (work / "dist").iterdir()
    assert re.search(rf"--recording '?dist.{folder.name}", output)
    output = work.cli("pack", "--name", "fast", "--into", "dist", "--recording", folder)
    assert "It holds 1 of 2 programs" in output
    assert "These will build from source:\n  fill-" in output
    assert "undeclared identifier 'mistake'" in output
    assert (len(wheels(work)), folder.exists()) == (1, True)


def test_a_program_that_cannot_be_recorded_is_named(work, cpu):
    odd = "2 -cl-std=CL1.1 -cl-std=CL1.2"
    assert "fill: drivers differ on which of two -cl-std" in pack(work, 1, odd)
    assert "no program can be prebuilt" in pack(work, odd, name="none", status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--name fast -- python -V", "the command built nothing"),
        ("--name fast -- no-such-command", "was not found"),
        ("--name my-pack -- true", "use letters, digits and underscores"),
        ("--name ../x -- true", "use letters"),
        ("--name class -- true", "use letters"),
        ("--name json -- true", "that of a module"),
        ("--name pyopencl -- true", "that of a module"),
        ("--name PyOpenCL -- true", "pack named PyOpenCL would uninstall pyopencl"),
        ("--name pyelftools -- true", "would uninstall pyelftools"),
        ("--name script -- true", "that of a module"),
        ("--name fast", "give either a command"),
        ("--name fast --recording absent", "does not exist"),
        ("--name fast --recording dist", "no program is recorded"),
        ("--name fast --targets nvida -- true", "--targets"),
        ("--name fast --late-defines 1x -- true", "a macro's name"),
    ],
)
def test_bad_input_gives_an_error_and_no_file(work, arguments, message):
    words = (sys.executable if word == "python" else word for word in arguments.split())
    assert message in work.cli("pack", "--into", "dist", *words, status=1)
    assert not list(work.root.glob("dist/*"))


def test_pocl_code_serves_each_kind_of_cpu_that_it_was_built_for(
    work, use_driver, monkeypatch
):
    use_driver("system-pocl")
    monkeypatch.delenv("POCL_KERNELLIB_NAME")
    assert pack(work, 1).count(" for host ") <= 3
    assert "athlon64" in pack(work, 1, CLKERNELS_POCL_CPUS="sse2,sse41")
    python = environment_with(work / "venv", wheels(work))
    for variant in ("sse2", "sse41", ""):
        cache = work / f"pocl-{variant}"
        settings = {"POCL_KERNELLIB_NAME": variant} if variant else {}
        output = work.run(
            python, "script.py", 1, CLKERNELS_REPORT=1, POCL_CACHE_DIR=cache, **settings
        )
        assert output.startswith("value 1\nclkernels: 1 of 1 programs prebuilt")


def test_a_name_is_checked_against_the_jobs_own_python_before_it_runs(work):
    python = environment_with(work / "venv", [])
    (site,) = (file.parent for file in work.root.glob("venv/**/outer.pth"))
    work.write({site / "pyFAI-1.dist-info/METADATA": "Name: pyFAI\nVersion: 1\n"})
    work.write({"jobs/kernels/sort.py": "", "jobs/job.py": "print('RAN')"})
    work.write({"jobs/cl/sort.cl": ""})  # importlib.resources reaches such a folder
    clashes = {"pyfai": "would uninstall pyFAI", "kernels": "a module", "cl": "a module"}
    for name, message in clashes.items():
        arguments = "--name", name, "--into", "dist", "--", python, "jobs/job.py"
        output = work.cli("pack", *arguments, status=1)
        assert (message in output, "RAN" in output) == (True, False)
    activated = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    arguments = "--name=pyfai", "--into=dist", "--recording=recorded"
    assert "uninstall pyFAI" in work.cli("pack", *arguments, status=1, PATH=activated)


@needs_the_drivers_world
def test_a_job_may_set_its_drivers_variables_itself(work, pocl):
    setting = "import os; os.environ['POCL_WORK_GROUP_METHOD'] = 'loops'\n"
    work.write({"script.py": setting + SCRIPT})
    assert "local: 1 of 1 programs prebuilt" in pack(work, 1)


@needs_the_drivers_world
def test_with_pocls_cache_off_one_load_outlives_another(work, pocl):
    """Else a process aborts, if another releases the same program during its launch."""
    pack(work, 1)
    job = f"""{SCRIPT}
import glob
first, second = (cl.Program(context, {FILL!r}).build("-DVALUE=1") for _ in range(2))
del first
print("folders", len(glob.glob("pocl/*/*/program.bc")), "value", value_of(second.fill))
"""
    python = environment_with(work / "venv", wheels(work))
    variables = {"POCL_KERNEL_CACHE": 0, "POCL_CACHE_DIR": "pocl", "CLKERNELS_REPORT": 1}
    output = work.run(python, "-c", job, **variables)
    assert output.startswith("folders 1 value 1\nclkernels: 2 of 2 programs prebuilt")


def test_it_keeps_a_programs_hash_and_reports_when_only_workers_import_pyopencl(work, cpu):
    pack(work, 1)
    job = f"""
import multiprocessing, warnings
def build(value):
    import pyopencl as cl
    warnings.simplefilter("ignore")
    program = cl.Program(cl.create_some_context(False), {FILL!r})
    seen = {{program}}
    return program.build(f"-DVALUE={{value}}") in seen
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(pool.map(build, [1, 8]), flush=True)
"""
    python = environment_with(work / "venv", wheels(work))
    output = work.write({"job.py": job}).run(python, "job.py", CLKERNELS_REPORT=1)
    assert "[True, True]\nclkernels: 1 of 2 programs prebuilt" in output
    assert "0 of 0" not in output


def test_doctor_knows_a_pack_that_is_off_and_packages_that_have_changed(work, cpu):
    record = "own/helper-1.dist-info"
    work.write({"own/helper.py": "", f"{record}/top_level.txt": "helper"})
    work.write({f"{record}/METADATA": "Name: Helper\nVersion: 1\n"})
    work.write({"script.py": "import helper\n" + SCRIPT})
    output = pack(work, 1, options=("--late-defines", "VALUE"), PYTHONPATH="own")
    assert "--late-defines has no effect on code for host" in output
    with zipfile.ZipFile(wheels(work)[0]) as archive:
        archive.extractall(work / "own")
    work.write({f"{record}/METADATA": "Name: Helper\nVersion: 2\n"})
    output = work.cli("doctor", "fast", PYTHONPATH="own")
    assert ("have the job `import fast`" in output, "native" in output) == (True, False)
    for report in (output, work.cli("doctor", "own/fast")):
        assert re.findall(r"(?m)^  (.*) here$", report) == ["Helper 1 is 2"]

    module, _, function = (work / "own/fast.start").read_text().strip().partition(":")
    for start in ("import fast", f"import {module}; {module}.{function}()"):
        command = sys.executable, "-c", f"{start}\n{SCRIPT}", 1
        assert "1 of 1 programs" in work.run(*command, PYTHONPATH="own", CLKERNELS_REPORT=1)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_the_report_counts_the_programs_of_workers(work, cpu, method):
    job = f"""
import multiprocessing, pkg._clkernels
def build(value):
    import pyopencl as cl
    cl.Program(cl.create_some_context(False), {FILL!r}).build(f"-DVALUE={{value}}")
pkg._clkernels.patch_pyopencl()
if __name__ == "__main__":
    with multiprocessing.get_context({method!r}).Pool(2) as pool:
        pool.map(build, [7, 8])
"""
    work.declare().write({"job.py": job}).install("host")
    assert "1 of 2 programs prebuilt" in work.run(
        sys.executable, "job.py", CLKERNELS_REPORT=1
    )


@needs_posix
def test_a_batch_systems_signal_leaves_the_recording_and_its_name(work, cpu):
    command = [*CLKERNELS, "pack", "--name=fast", "--into=dist", "--"]
    command += [sys.executable, "script.py", "1", "2", "3"]
    with subprocess.Popen(
        command, cwd=work.root, stderr=subprocess.PIPE, text=True
    ) as process:
        line = next(line for line in process.stderr if "compiling 3 programs" in line)
        process.terminate()
        last_words = process.stderr.read()
    (folder,) = (work / "dist").iterdir()
    assert (folder.name in line, folder.name in last_words) == (True, True)
    assert (process.returncode, len(list(folder.glob("*.json")))) == (
        128 + signal.SIGTERM,
        3,
    )


@needs_posix
def test_so_does_its_warning_signal_while_the_command_runs(work, cpu):
    warn = """
import signal, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit("the job was warned"))
os.kill(os.getppid(), signal.SIGUSR1)
time.sleep(60)
"""
    work.write({"script.py": SCRIPT + warn})
    output = pack(work, 1, status=130)
    assert "the job was warned" in output
    assert "what was recorded is kept" in output
    assert len(list(work.root.glob("dist/*/*.json"))) == 1
