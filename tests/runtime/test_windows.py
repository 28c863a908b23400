"""What only Windows does otherwise. On other systems, these take the usual branch."""

import sys

import pytest

from setuptools_clkernels import processes
from setuptools_clkernels.recorder import home
from tests.support import CRASH

pytestmark = pytest.mark.windows


def test_a_warmed_start_asks_the_platform_module_nothing_slow(work, cpu, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(work / "cache"))  # no other test's
    work.declare().install("none")
    assert "1 built" in work.run(sys.executable, "-m", "pkg._clkernels", "warm")
    code = """
        import platform
        if sys.platform == "win32":  # each of these may start a shell, or ask WMI
            platform.release = platform.machine = platform.uname = None
        answer(outcome(load_kernel("fill")))
    """
    assert work.python(code) == ["cache", 7]


def test_a_crash_and_ctrl_c_are_told_from_an_exit(tmp_path):
    ctrl_c = "import os, signal; signal.signal(2, signal.SIG_DFL); os.kill(os.getpid(), 2)"
    if sys.platform == "win32":
        ctrl_c = CRASH.replace("0xC0000005", "0xC000013A")
    statuses = [
        processes.run([sys.executable, "-c", code], tmp_path, 60).status
        for code in ("raise SystemExit(3)", CRASH, ctrl_c)
    ]
    assert list(map(processes.has_died, statuses)) == [False, True, True]
    assert list(map(processes.was_killed, statuses)) == [False, False, True]


def test_what_a_posed_home_cannot_link_is_named(work, monkeypatch, capsys):
    work.write({"user/notes.txt": "8", "user/data/in.txt": "7"})
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(work / "user"))
    with home.separate_home(work / "posed"):
        assert (work / "posed/notes.txt").read_text() == "8"
        is_named = "lacks data" in capsys.readouterr().err
        assert (work / "posed/data/in.txt").exists() != is_named


def test_clang_and_ptxas_are_found(compiled):
    assert compiled("kernel void k() {}", "nvidia:sm_90").code.startswith(b"\x7fELF")
