"""Signals that arrive while a command is being recorded."""

import os
import signal
import subprocess
import sys

import pytest

from benchmarks.support import CLKERNELS
from tests.recorder.support import DEPENDS_ON_DEVICE
from tests.support import script


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_command_clean_up_and_loses_nothing(project, number):
    code = DEPENDS_ON_DEVICE + script("recorder/wait_for_signal")
    project.write({"script.py": code, "tmp/.keep": ""})
    with subprocess.Popen(
        [*CLKERNELS, "record", "--into", "rec", "--", sys.executable, "script.py", "1"],
        cwd=project.root,
        env={**os.environ, "TMPDIR": str(project / "tmp")},
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert b"READY\n" in process.stdout
        if number == signal.SIGINT:
            os.killpg(process.pid, number)  # a terminal sends Ctrl-C to the whole group
        else:
            os.kill(process.pid, number)
    assert process.returncode == 5
    assert (project / "cleaned").exists()
    assert len(list(project.root.glob("rec/*.json"))) == 2
    assert not list(project.root.glob("tmp/clk*"))
