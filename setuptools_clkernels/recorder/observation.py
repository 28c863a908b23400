"""Runs a command under the watcher, and reads what its processes built."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import ClKernelsError
from .home import own_home
from .log import Log
from .profiles import Profile
from .seen import Seen, programs_of

NOTHING_BUILT = (
    "the command built nothing through pyopencl, or ran a Python that does not "
    "see PYTHONPATH (python -I or -E, or tox without pass_env = PYTHONPATH)"
)
LOG_IS_INCOMPLETE = (
    "not all that the command built could be logged (the temporary folder may be full)"
)
# A terminal sends the first two to the command as well.
_WAITED_OUT, _PASSED_ON = ("SIGINT", "SIGQUIT"), ("SIGTERM", "SIGHUP")


@dataclass(frozen=True)
class Observation:
    status: int  # negative for a signal
    programs: list[Seen]
    was_interrupted: bool
    drivers: frozenset[str]  # that it built with
    is_whole: bool  # no program is missing from the log

    @property
    def ending(self) -> str:
        """How a command that failed ended."""
        if self.status >= 0:
            return f"the command exited with status {self.status}"
        names = {int(number): number.name for number in signal.Signals}
        name = names.get(-self.status, f"signal {-self.status}")
        return f"the command was killed by {name} ({signal.strsignal(-self.status)})"


def observe(
    command: Sequence[str],
    profile: Profile | None = None,
    *,
    to_stderr: bool = False,
    environment: Mapping[str, str] = {},
    cwd: Path | None = None,
    for_a_pack: bool = False,
) -> Observation:
    """Run `command` to its end, with pyopencl reporting `profile`'s device if given.

    `for_a_pack`: as in `programs_of`. Raises ClKernelsError if the command is not found.
    """
    if not (executable := shutil.which(command[0])):
        raise ClKernelsError(f"the command {command[0]!r} was not found")
    scratch = tempfile.TemporaryDirectory(prefix="clkernels-", ignore_cleanup_errors=True)
    with scratch as name, _signals() as signals:
        (folder := Path(name, "recorder")).mkdir()
        changes = {**environment, **_prepare(folder, profile)}
        signals.child = subprocess.Popen(
            command if os.name == "posix" else [executable, *command[1:]],
            env={**os.environ, **changes},
            stdout=sys.stderr if to_stderr else None,
            cwd=cwd,
            close_fds=False,
        )
        status = signals.child.wait()
        events, is_whole = Log(folder).read()
    drivers = frozenset(driver for event in events for driver in event.get("drivers", ()))
    programs = programs_of(events, profile, [name], for_a_pack=for_a_pack)
    return Observation(status, programs, signals.has_come, drivers, is_whole)


def _prepare(folder: Path, profile: Profile | None) -> dict[str, str]:
    """Fill the folder that goes on the command's PYTHONPATH, and give its variables."""
    variables = {}
    if profile:
        variables = {**own_home(folder.with_name("home")), "PYOPENCL_NO_CACHE": "1"}
    settings = {
        "plugin": str(Path(__file__).resolve().parents[1]),
        "profile": profile and str(profile.file),
        "environment": variables,
        "python": sys.executable,
        "python_path": os.pathsep.join(str(Path(p).absolute()) for p in sys.path),
    }
    (folder / "settings.json").write_bytes(json.dumps(settings).encode())
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), folder)
    Log(folder).start()
    path = os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))
    return {**variables, "PYTHONPATH": path}


class _Signals:
    child: subprocess.Popen[bytes] | None = None
    has_come = False

    def handle(self, number: int, _frame: object) -> None:
        self.has_come = True
        if self.child and signal.Signals(number).name in _PASSED_ON:
            self.child.send_signal(number)


@contextlib.contextmanager
def _signals() -> Iterator[_Signals]:
    """Leave it to the command how and when to end."""
    signals = _Signals()
    with contextlib.ExitStack() as stack:
        for name in (*_WAITED_OUT, *_PASSED_ON):
            number = getattr(signal, name, None)
            is_main = threading.current_thread() is threading.main_thread()
            # The command inherits an ignored signal, as under nohup.
            if number and is_main and signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, signals.handle))
        yield signals
