"""`clkernels capture` itself. With CLKERNELS_CAPTURES set, the other tests run its code."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from benchmarks import corpus
from benchmarks.support import CLKERNELS
from setuptools_clkernels.project import captures
from tests.runtime.expansion.test_includes import chain_of_headers
from tests.support import FILL, ROOT, require_compiler

CAPTURE = "capture", "--into", "captures"


def contents(work):
    return {file.name: file.read_bytes() for file in (work / "captures").iterdir()}


def test_only_what_changed_is_captured_and_to_the_same_bytes(work, gpu):
    source = '#include "twice.h"\n' + FILL.replace(
        "VALUE", "TWICE(VALUE) + sizeof(__FILE__)"
    )
    work.declare("", "matrix = { VALUE = [1, 2, 3] }", source)
    work.write({"cl/twice.h": "#define TWICE(x) 2 * x"})
    assert "3 captured, 0 unchanged, 0 dropped" in work.cli(*CAPTURE, CLKERNELS_JOBS=1)
    first = contents(work)
    shutil.rmtree(work / "captures")
    work.cli(*CAPTURE, CLKERNELS_JOBS=3)
    assert contents(work) == first
    for file in captures.files_in(work / "captures"):
        capture = captures.read(file)
        assert (capture.driver, capture.gpu) == (gpu.driver_version, gpu.name)
        assert "/tmp" not in capture.ptx
        assert work.root.name not in capture.ptx

    work.write({"captures/notes.txt": "mine", f"captures/{min(first)}": "damaged"})
    assert "1 captured, 2 unchanged, 0 dropped" in work.cli(*CAPTURE)
    assert contents(work) == {**first, "notes.txt": b"mine"}
    work.write({"cl/twice.h": "#define TWICE(x) x + x"})
    assert "3 captured, 0 unchanged, 3 dropped" in work.cli(*CAPTURE)


def test_a_refusal_is_reported_once_and_spoils_no_other_program(work):
    warns = "#warning only a warning\n" + FILL
    programs = {
        "a": ("kernel void a() { mistake; }", ""),
        "b": (warns, "-Werror"),
        "c": (warns, ""),
    }
    entries = [
        corpus.Entry(n, t, ["-DVALUE=1", *o.split()], []) for n, (t, o) in programs.items()
    ]
    corpus.write_project(work.root, entries)
    output = work.cli(*CAPTURE, CLKERNELS_JOBS=1)
    assert output.count("the driver refuses") == 2
    assert "undeclared identifier 'mistake'" in output
    assert "refuses" not in work.cli(*CAPTURE)
    work.cli(*CAPTURE, "--check")


def test_headers_that_include_each_other_often(work):
    work.declare("", "defines = { DEVICE = 1, VALUE = 'v24' }", '#include "h0.h"\n' + FILL)
    work.write({f"cl/{name}": text for name, text in chain_of_headers(25).items()})
    work.cli(*CAPTURE)
    (file,) = captures.files_in(work / "captures")
    assert ", 27;" in captures.read(file).ptx


def test_ctrl_c_keeps_what_is_done(work):
    work.declare("", f"matrix = {{ VALUE = {list(range(64))} }}")
    process = subprocess.Popen(
        ["env", "CLKERNELS_JOBS=1", *CLKERNELS, *CAPTURE],
        cwd=work.root,
        start_new_session=True,
    )
    while process.poll() is None and not captures.files_in(work / "captures"):
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 130
    done = len(captures.by_key((work / "captures").iterdir()))
    assert 0 < done < 64
    assert f"{64 - done} captured, {done} unchanged" in work.cli(*CAPTURE)


def test_the_samples_are_what_this_release_of_the_driver_makes(work):
    shutil.copytree(ROOT / "tests/captured", work.root, dirs_exist_ok=True)
    settings = (
        (work / "pyproject.toml").read_text().partition("\nfill =")[0]
    )  # it needs clang
    work.write({"pyproject.toml": settings}).cli("capture", "--into", "again")
    old, new = (captures.by_key(captures.files_in(work / f)) for f in ("captures", "again"))
    assert len(new) == 6
    for key, capture in new.items():
        assert bool(capture.refusal) == bool(old[key].refusal)
        assert capture.driver != old[key].driver or capture.ptx == old[key].ptx


@pytest.mark.parametrize("option", ["-cl-opt-disable", "-g", "-cl-nv-cstd=CL2.0"])
def test_a_capture_serves_options_that_clang_cannot_follow(work, gpu, option):
    require_compiler("nvidia")
    kernel = f"options = ['{option}']\ndefines = {{ VALUE = 7 }}"
    work.declare("captures = ['captures']", kernel).cli(*CAPTURE)
    assert "/tmp" not in captures.read(*captures.files_in(work / "captures")).ptx
    capability = f"{gpu.compute_capability_major_nv}{gpu.compute_capability_minor_nv}"
    work.install(f"nvidia:sm_{capability},nvidia:ptx", CLKERNELS_STRICT=1)
    for kind in ("native", "ptx"):
        code = "answer(outcome(load_kernel('fill')))"
        assert work.python(code, CLKERNELS_FORMATS=kind) == [kind, 7]
