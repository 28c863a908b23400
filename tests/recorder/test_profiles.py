"""Recording as other devices, keeping a recording, and `coverage`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from setuptools_clkernels.compilers.amd.compiler import DEFAULT_PROCESSORS
from setuptools_clkernels.compilers.intel.compiler import DEFAULT_DEVICES
from setuptools_clkernels.project import recording_files
from setuptools_clkernels.recorder.profiles import load_profiles
from tests.support import CRASH, FILL, ROOT, require, require_compiler

pytestmark = pytest.mark.usefixtures("cpu")

# Its text depends on the device and on its argument, as those of real packages do.
SCRIPT = f"""
import sys, warnings, pyopencl as cl
warnings.simplefilter("ignore")
sys.excepthook = lambda kind, error, _: print(error)
gpus = cl.get_platforms()[0].get_devices(cl.device_type.GPU)
context = cl.Context(dev_type=cl.device_type.GPU) if gpus else cl.create_some_context(False)
class Own(cl.Context): pass
assert isinstance(context, cl.Context) and isinstance(Own(context.devices), cl.Context)
device = cl.Context.from_int_ptr(context.int_ptr).devices[0]
def build(value, *options):
    text = "#define VALUE %s\\n" % value + {FILL!r}
    return cl.Program(context, text).build(option for option in options).fill
query = cl.kernel_work_group_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE
print("DEVICE", device.name, device.platform.name, build(1).get_work_group_info(query, device))
build("LOCAL + SIZE", f"-DLOCAL={{device.local_mem_size}}", f"-DSIZE={{sys.argv[1]}}")
for extra in sys.argv[2:]:
    build(extra)
"""


@pytest.fixture
def work(work):
    return work.write(
        {"script.py": SCRIPT, "pyproject.toml": "[tool.clkernels]\nrecordings = ['rec']"}
    )


def record(work, *arguments, script=(10,), **options):
    command = "--", sys.executable, "script.py", *script
    return work.cli("record", "--into", "rec", *arguments, *command, **options)


def coverage(work, *arguments, script=(10,), **options):
    arguments = ("--as", "nvidia", *arguments)  # a later --as overrides it
    return work.cli(
        "coverage", "pkg", *arguments, "--", sys.executable, "script.py", *script, **options
    )


def files(work):
    return {f.name: f.read_bytes() for f in (work / "rec").rglob("*") if f.is_file()}


def test_each_program_is_compiled_for_the_devices_that_build_it(work, pocl):
    require_compiler("nvidia"), require_compiler("amd"), require_compiler("intel")
    work.write(
        {"script.py": SCRIPT.replace("LOCAL={", "LOCAL={device.max_work_group_size + ")}
    )
    output = record(work, "--as", "nvidia,amd,intel")
    assert "DEVICE NVIDIA H100 80GB HBM3 NVIDIA CUDA 32" in output
    assert "results mean nothing" in output
    # No profile stands for a gfx1031.
    targets = "nvidia:sm_90,amd:gfx1100,amd:gfx1031,intel:tgllp,intel:adl-p,intel:acm-g10"
    work.build(f"host,{targets}", CLKERNELS_STRICT=1)
    found = [(int(a["defines"].get("LOCAL", 0)), a["target"]) for a in work.artifacts()]
    assert sorted(target for limits, target in found if not limits) == sorted(
        targets.split(",")
    )
    assert sorted(pair for pair in found if pair[0]) == [
        (49152 + 1024, "nvidia:sm_90"),
        *((65536 + 256, f"amd:{name}") for name in ("gfx1031", "gfx1100")),
        *((65536 + 512, f"intel:{name}") for name in ("adl-p", "tgllp")),
        (65536 + 1024, "intel:acm-g10"),
    ]
    totals = re.findall(
        r"(?m)^(\S+): 2 of 2",
        coverage(work, "--as", "amd,intel,nvidia", "--fail-under", 100),
    )
    assert totals == ["amd", "intel-acm-g10", "intel-tgllp", "nvidia"]


@pytest.mark.parametrize(
    ("vendor", "defaults"), [("amd", DEFAULT_PROCESSORS), ("intel", DEFAULT_DEVICES)]
)
def test_a_vendors_profiles_stand_for_each_of_its_default_targets_once(vendor, defaults):
    served = [member for profile in load_profiles(vendor) for member in profile.serves]
    assert sorted(served) == sorted(defaults)


def test_coverage_names_the_cause_and_the_setting_that_mends_it(work):
    require_compiler("nvidia")
    record(work, "--as", "nvidia")
    work.build("nvidia:sm_90")
    command = [
        sys.executable,
        "-m",
        "setuptools_clkernels",
        "coverage",
        "pkg",
        "--json",
        "--as=nvidia",
        "--",
    ]
    command += [sys.executable, "script.py", "20", "abs(-4)"]
    report = json.loads(subprocess.check_output(command, cwd=work.root))["profiles"][
        "nvidia"
    ]
    assert (report["programs"], report["prebuilt"]) == (3, 1)
    reasons = " ".join(miss["reason"] for miss in report["misses"])
    assert 'SIZE is 20 here and 10 there; set late-defines = ["SIZE"]' in reasons
    assert "VALUE is abs(-4) here and 1 there; record it with" in reasons
    assert "under 60% as nvidia" in coverage(
        work, "--fail-under", 60, script=[20], status=1
    )
    assert "no code for this device: build it for amd" in coverage(
        work, "--as", "amd-gfx90a"
    )
    with (work / "pyproject.toml").open("a") as file:
        file.write("\nlate-defines = ['SIZE']")
    work.build("nvidia:sm_90", CLKERNELS_STRICT=1)
    assert "2 of 2 programs prebuilt (100%)" in coverage(work, script=[20])
    assert "SIZE is 2.5, which is no int literal" in coverage(work, script=[2.5])


def test_coverage_of_declared_kernels_and_of_a_command_that_builds_nothing(work):
    require_compiler("nvidia")
    work.declare().build("nvidia:sm_90")
    code = "from pkg._clkernels import *; load_kernel('fill');"
    code += "load_kernel('fill', defines={'VALUE': 'sizeof(int)'})"
    output = work.cli("coverage", "pkg", "--as=nvidia", "--", sys.executable, "-c", code)
    assert "1 of 2 programs" in output
    assert "add it to the kernel's `matrix`" in output
    assert "built nothing" in work.cli(
        "coverage", "pkg", "--", sys.executable, "-V", status=1
    )


BUILD = "import sys, pyopencl as cl; context = cl.create_some_context(False)\n"
BUILD += "for text in sys.argv[1:]: cl.Program(context, text).build('-I in')"


def test_texts_that_expand_alike_are_each_found_and_a_header_is_never_late(work):
    require_compiler("nvidia")
    work.write({"script.py": BUILD, "in/h.h": "#define VALUE 1"})
    texts = [f"#include {name}\n{FILL}" for name in ("<h.h>", '"h.h"')]
    assert "2 programs recorded" in record(work, "--as", "nvidia", script=texts)
    work.build("nvidia:sm_90")
    assert "2 of 2 programs" in coverage(work, script=texts)
    work.write({"in/h.h": "#define VALUE 2"})
    assert "VALUE is 2 here and 1 there; record it" in coverage(work, script=texts)


def test_a_part_that_starts_with_a_byte_order_mark_reads_back(work):
    work.write({"script.py": BUILD})
    # The driver may refuse it.
    command = [
        sys.executable,
        "-m",
        "setuptools_clkernels",
        "record",
        "--into",
        "rec",
        "--",
    ]
    command += [sys.executable, "script.py", "\ufeff\ufeffkernel void k() {}"]
    subprocess.run(command, cwd=work.root, capture_output=True, check=False)
    (stored,) = recording_files.load_all(work / "rec")
    assert stored.recording.files[""].startswith("\ufeffkernel")


def test_a_file_in_the_folders_place_is_refused_before_the_run(work):
    output = record(work.write({"rec": ""}), status=1)
    assert ("rec is a file" in output, "DEVICE" in output) == (True, False)


def test_check_and_prune(work):
    record(work, "--as", "nvidia,amd-gfx90a", script=(10, 5))
    (work / "rec/text/notes.txt").write_text("the author's")
    before = files(work)
    assert "lacks 0" in record(work, "--as", "nvidia", "--check")
    assert "lacks 1\n  fill (LOCAL=49152, SIZE=11)" in record(
        work, "--as", "nvidia", "--check", script=[11], status=1
    )
    assert "nothing is pruned" in record(
        work, "--as", "nvidia", "--prune", script=["+"], status=1
    )
    assert before.items() <= files(work).items()
    assert "1 dropped" in record(work, "--as", "nvidia", "--prune")  # that of "+"
    assert "1 dropped" in record(work, "--as", "amd-gfx90a", "--prune")
    pruned = files(work)
    (work / "rec").rename(work / "old")
    record(work, "--as", "nvidia,amd-gfx90a")
    assert pruned == {**files(work), "notes.txt": b"the author's"}


def test_shared_text_is_stored_once_and_an_edit_is_noticed(work):
    preamble = "".join(f"int helper{n}(int x) {{ return x * {n}; }}\n" for n in range(600))
    code = f"""import pyopencl as cl
context = cl.create_some_context(False)
for n in range(20):
    try:
        text = f"#error {{n}}\\n" + {preamble!r} + f"kernel void k{{n}}() {{{{}}}}"
        cl.Program(context, text).build()
    except cl.Error:
        pass
"""
    work.write({"script.py": code})
    assert "20 programs recorded" in record(work)
    stored = sum(t.count(b"\n") for name, t in files(work).items() if name.endswith(".cl"))
    assert stored < 20 * 600 / 4
    part = next(work.root.glob("rec/text/*"))
    part.write_bytes(part.read_bytes().replace(b"\n", b"\r\n"))  # as git may on Windows
    assert len(recording_files.read_folders(work.root, ["rec"]).programs) == 20
    part.write_text("// tidied\n")
    assert f"{part.name} was edited" in work.build("spirv", status=1)


def test_a_recording_is_committed_whole_under_the_usual_gitignore(work):
    require(shutil.which("git"), "git")
    folders = "build dist downloads eggs env instance lib parts sdist target var wheels"
    work.write({".gitignore": "".join(f"{name}/\n" for name in folders.split())})
    record(work)
    for arguments in (
        ["init"],
        ["add", "rec"],
        ["checkout-index", "-a", "--prefix=clone/"],
    ):
        subprocess.run(["git", *arguments], cwd=work.root, capture_output=True, check=True)
    recorded, cloned = (recording_files.load_all(work / f) for f in ("rec", "clone/rec"))
    assert [stored.recording for stored in cloned] == [s.recording for s in recorded] != []


def test_an_earlier_profile_opens_and_still_owns_what_was_recorded_as_it(work):
    shutil.copytree(ROOT / "tests/formats/recording-2-own-profile", work / "rec")
    output = record(work, "--as", ROOT / "tests/formats/profile-1.json", "--prune")
    assert "DEVICE Intel(R) Graphics [0x9a49] Intel(R) OpenCL Graphics" in output
    assert "2 of them new, 1 dropped" in output


def test_a_saved_profile_and_bad_ones(work):
    work.cli("profile", "--save", "here.json")
    record(work)
    before = files(work)
    assert "0 of them new" in record(work, "--as", "here.json")
    assert len(files(work)) == len(before)
    before, fields = files(work), json.loads((work / "here.json").read_text())
    bad = {
        "[]": "is damaged",
        "{": "is damaged",
        json.dumps({**fields, "NAME": 3}): "NAME is no str",
    }
    for text, expected in {**bad, json.dumps({**fields, "format": 9}): "upgrade"}.items():
        work.write({"bad.json": text})
        output = record(work, "--as", "nvidia,bad.json", status=1)
        assert "bad.json" in output
        assert expected in output
    assert "'nvdia' is neither a file nor one of amd, intel, nvidia" in record(
        work, "--as", "nvdia", status=1
    )
    assert files(work) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_command_clean_up_and_loses_nothing(work, number):
    wait = """
import signal, time
def clean_up(*_):
    time.sleep(1)
    open("cleaned", "w").close()
    sys.exit(5)
signal.signal(signal.SIGTERM, clean_up), signal.signal(signal.SIGINT, clean_up)
print("READY", flush=True)
time.sleep(100)
"""
    work.write({"script.py": SCRIPT + wait, "tmp/.keep": ""})
    command = [
        sys.executable,
        "-m",
        "setuptools_clkernels",
        "record",
        "--into",
        "rec",
        "--",
    ]
    with subprocess.Popen(
        [*command, sys.executable, "script.py", "1"],
        cwd=work.root,
        env={**os.environ, "TMPDIR": str(work / "tmp")},
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert b"READY\n" in process.stdout
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    assert (process.returncode, (work / "cleaned").exists()) == (5, True)
    assert len(list(work.root.glob("rec/*.json"))) == 2
    assert not list(work.root.glob("tmp/clk*"))


@pytest.mark.windows
def test_a_command_that_crashes_is_never_excused(work):
    cause, status = "SIGABRT", 128 + signal.SIGABRT
    if sys.platform == "win32":
        cause, status = "the fault 0xc0000005", 1
    work.write({"script.py": SCRIPT + CRASH})
    output = record(work, "--allow-failure", status=status)
    assert f"the command was killed by {cause}" in output
    assert len(list(work.root.glob("rec/*.json"))) == 2
