"""The command `clkernels pack`, with real drivers."""

import json
import re
import signal
import subprocess
import sys
import zipfile

import pytest

from benchmarks.support import CLKERNELS, environment_with
from tests.support import (
    PRELUDE,
    needs_posix,
    needs_the_drivers_world,
    require_compiler,
    script,
)

SCRIPT = PRELUDE + script("packs/fill_values")


@pytest.fixture
def work(work):
    return work.write({"script.py": SCRIPT})


def pack(work, *values, name="fast", options=(), **run_options):
    """Make a pack of `script.py` with the arguments `values`, and return the output."""
    command = "--", sys.executable, "script.py", *values
    return work.cli(
        "pack", "--name", name, "--into", "dist", *options, *command, **run_options
    )


def wheels(work):
    return sorted(work.root.glob("dist/*.whl"))


def test_a_pack_for_nvidia_needs_no_gpu(work, cpu):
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
    assert report["programs"] == 1
    assert report["prebuilt"] == 1


def test_a_failed_command_gives_no_wheel_and_keeps_its_recording(work, cpu):
    output = pack(work, 1, "mistake", status=1)
    assert "the command exited with status 1, so no wheel is written" in output
    (folder,) = (work / "dist").iterdir()
    assert re.search(rf"--recording '?dist.{folder.name}", output)

    output = work.cli("pack", "--name", "fast", "--into", "dist", "--recording", folder)
    assert "It holds 1 of 2 programs" in output
    assert "These will build from source:\n  fill-" in output
    assert "undeclared identifier 'mistake'" in output
    assert len(wheels(work)) == 1
    assert folder.exists()


def test_a_program_that_cannot_be_recorded_is_named(work, cpu):
    ambiguous = "2 -cl-std=CL1.1 -cl-std=CL1.2"
    assert "fill: drivers differ on which of two -cl-std" in pack(work, 1, ambiguous)
    assert "no program can be prebuilt" in pack(work, ambiguous, name="none", status=1)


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


def test_pocl_code_works_on_each_kind_of_cpu_that_it_was_built_for(
    work, use_driver, monkeypatch
):
    use_driver("system-pocl")
    monkeypatch.delenv("POCL_KERNELLIB_NAME")
    assert pack(work, 1).count(" for host ") <= 3
    assert "athlon64" in pack(work, 1, CLKERNELS_POCL_CPUS="sse2,sse41")
    python = environment_with(work / "venv", wheels(work))
    for variant in ("sse2", "sse41", ""):
        variables = {"CLKERNELS_REPORT": 1, "POCL_CACHE_DIR": work / f"pocl-{variant}"}
        if variant:
            variables["POCL_KERNELLIB_NAME"] = variant
        output = work.run(python, "script.py", 1, **variables)
        assert output.startswith("value 1\nclkernels: 1 of 1 programs prebuilt")


@needs_the_drivers_world
def test_a_job_may_set_its_drivers_variables_itself(work, pocl):
    setting = "import os; os.environ['POCL_WORK_GROUP_METHOD'] = 'loops'\n"
    work.write({"script.py": setting + SCRIPT})
    assert "local: 1 of 1 programs prebuilt" in pack(work, 1)


@needs_posix
def test_a_signal_during_compilation_keeps_the_recording_and_prints_its_name(work, cpu):
    command = [*CLKERNELS, "pack", "--name=fast", "--into=dist", "--"]
    command += [sys.executable, "script.py", "1", "2", "3"]
    with subprocess.Popen(
        command, cwd=work.root, stderr=subprocess.PIPE, text=True
    ) as process:
        before_signal = next(
            line for line in process.stderr if "compiling 3 programs" in line
        )
        process.terminate()
        after_signal = process.stderr.read()
    (folder,) = (work / "dist").iterdir()
    assert folder.name in before_signal
    assert folder.name in after_signal
    assert process.returncode == 128 + signal.SIGTERM
    assert len(list(folder.glob("*.json"))) == 3


@needs_posix
def test_a_signal_while_the_command_runs_is_forwarded_and_keeps_the_recording(work, cpu):
    work.write({"script.py": SCRIPT + script("packs/signal_the_parent")})
    output = pack(work, 1, status=130)
    assert "the job was warned" in output
    assert "what was recorded is kept" in output
    assert len(list(work.root.glob("dist/*/*.json"))) == 1
