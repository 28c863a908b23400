"""Workers are reused, replaced and stopped."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import types
from functools import partial
from pathlib import Path

import pytest

from setuptools_clkernels.runtime.errors import RefusedError
from setuptools_clkernels.runtime.pool import in_threads
from setuptools_clkernels.runtime.runner import ChildError, Runner
from tests.support import ROOT, SCRIPTS, script


@pytest.fixture
def runner(tmp_path, monkeypatch):
    """A runner of the tasks in worker_tasks.py. It must leave no folder behind."""
    package = types.ModuleType("with_tasks")
    package.__path__ = [str(SCRIPTS / "runtime")]
    monkeypatch.setitem(sys.modules, package.__name__, package)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    runner = Runner(package.__name__, "worker_tasks")
    yield runner
    runner.stop()
    if (
        sys.platform != "win32"
    ):  # there a killed process may hold its folder a little longer
        assert not list(tmp_path.glob("clkernels-*"))


@pytest.fixture
def act(runner):
    return partial(runner.ask, "act", seconds=120, group=1)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_only_calls_of_one_kind_share_a_worker(runner, act):
    first = act()
    others = [
        act(group=2),
        act(group=None),
        act(group=None),
        act(environment={"SOME": "thing"}),
        runner.ask("act_too", seconds=120, group=1),
    ]
    assert len({first, *others}) == 6
    assert act() == first


def test_the_longest_idle_worker_makes_room(runner, act):
    runner._most_idle = 1
    first = act()
    second = act(group=2)
    assert act(group=2) == second
    assert act() != first


def test_a_worker_that_crashes_hangs_or_refuses_is_replaced(act, tmp_path):
    workers = [act()]
    with pytest.raises(ChildError, match=r"crashed with status 3: last words$"):
        act(action="crash")
    workers.append(act())
    with pytest.raises(ChildError, match=r"timed out after 2 s while hanging$"):
        act(action="hang", file=str(tmp_path / "pid"), seconds=2)
    workers.append(act())
    with pytest.raises(RefusedError):
        act(action="refuse")
    workers.append(act())
    assert len(set(workers)) == 4


def test_a_crash_counts_only_in_a_new_worker(act):
    assert act() != act(action="crash if used")


def test_an_interruption_stops_the_running_tasks_and_starts_no_more(runner, act, tmp_path):
    def interrupt(_done):
        if (tmp_path / "0").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_threads(
            lambda name: act(action="hang", file=str(tmp_path / name), seconds=600),
            ["0", "1"],
            threads=1,
            show_progress=interrupt,
            interval=0.02,
            stop=runner.stop,
        )
    assert not (tmp_path / "1").exists()
    with pytest.raises(ChildError, match="interrupted"):
        act()


@pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")
def test_a_worker_inside_the_driver_ends_when_its_parent_is_killed(
    pocl, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-c", script("runtime/compile_for_ever")]

    def workers():
        folders = Path("/proc").glob("[0-9]*/cwd")
        return [folder for folder in folders if is_in(folder, tmp_path)]

    with subprocess.Popen(command, cwd=ROOT) as parent:
        try:
            wait_until(lambda: list(tmp_path.glob("*/pocl/*/*/slow/4-1-1*")))
            assert workers()
        finally:
            parent.kill()
    try:
        wait_until(lambda: not workers())
    finally:
        for link in workers():
            os.kill(int(link.parent.name), signal.SIGKILL)


def is_in(link, folder):
    try:
        return link.readlink().is_relative_to(folder)
    except OSError:  # the process has ended, or is another user's
        return False
