"""Runs a command under the watcher, and reads what its processes built."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..errors import ClKernelsError
from ..messages import say, warn
from ..processes import has_died
from . import events
from .home import separate_home
from .log import Log
from .profiles import Profile
from .seen import Seen, of_type, programs_of

Purpose = Literal["record", "coverage", "pack", "test"]

_OTHER_BUILDS = (
    "Builds through OpenCL's C API, or through other bindings, cannot be prebuilt. For those, "
    "keep the driver's own cache: POCL_CACHE_DIR, CUDA_CACHE_PATH or NEO_CACHE_DIR"
)
# A terminal sends these to the command as well.
_WAITED_OUT = ("SIGINT", "SIGQUIT")
_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")  # as batch systems send


@dataclass(frozen=True)
class Observation:
    """What happened in one run of a command."""

    profile: Profile | None
    status: int
    seconds: float  # of the whole command
    programs: list[Seen]
    was_interrupted: bool
    gap: str | None  # why programs may be missing, whatever the status
    search_path: list[str]  # the entries of `sys.path` in all its Pythons
    modules: dict[str, str]  # the file of each top-level module that they imported

    @property
    def where(self) -> str:
        """Give the words that start a message about this run."""
        return f"as {self.profile.name}, " if self.profile else ""

    @property
    def ending(self) -> str:
        """Say how a command that failed ended."""
        if not has_died(self.status):
            return f"{self.where}the command exited with status {self.status}"
        names = {-number: number.name for number in signal.Signals}
        cause = names.get(self.status, f"the fault {self.status:#x}")
        return f"{self.where}the command was killed by {cause}"


def observe(
    command: Sequence[str],
    purpose: Purpose,
    profile: Profile | None = None,
    *,
    to_stderr: bool = False,
    environment: Mapping[str, str] = {},
    cwd: Path | None = None,
) -> Observation:
    """Run `command` to its end, with pyopencl reporting `profile`'s device if given.

    Raises ClKernelsError if the command is not found.
    """
    if not (executable := shutil.which(command[0])):
        raise ClKernelsError(f"the command {command[0]!r} was not found")
    if profile:
        say(
            f"pyopencl will report {profile.device.name}. Kernels still run on the local driver, "
            "so the command's results mean nothing, and the files that it writes will be wrong."
        )
    with contextlib.ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(
            prefix="clkernels-", ignore_cleanup_errors=True
        )
        folder, signals = (
            Path(stack.enter_context(scratch)),
            stack.enter_context(_signals()),
        )
        variables = stack.enter_context(separate_home(folder / "home")) if profile else {}
        if profile or purpose in ("coverage", "pack"):
            variables |= _cold_start(folder / "caches")
        variables["PYTHONPATH"] = _install_watcher(folder, purpose, profile, variables)
        variables = {**os.environ, **environment, **variables}
        if _unrecorded_options(purpose):
            say("the recording leaves out PYOPENCL_BUILD_OPTIONS, which users do not have")
        start = time.perf_counter()
        signals.child = subprocess.Popen(
            command if os.name == "posix" else [executable, *command[1:]],
            env=variables,
            stdout=sys.stderr if to_stderr else None,
            cwd=cwd,
            close_fds=False,
        )
        status, seconds = signals.child.wait(), time.perf_counter() - start
        log, is_complete = Log(folder / "recorder").read()
    stores_nothing = purpose in ("coverage", "test")
    programs = programs_of(log, profile, folder, keeps_paths=stores_nothing)
    if emptied := sorted({k for seen in programs if seen.is_emptied for k in seen.kernels}):
        warn(
            f"the local driver refused these kernels, so they did nothing: {', '.join(emptied)}"
        )
    gap = None
    if not is_complete:
        gap = "not all that the command built could be logged (the temporary folder may be full)"
    elif not programs:
        gap = f"the command built nothing through pyopencl: {_why_nothing(command, log)}"
    processes = of_type(events.ProcessDescribed, log)
    path = list(dict.fromkeys(entry for one in processes for entry in one.search_path))
    modules = {name: file for one in processes for name, file in one.modules.items()}
    return Observation(
        profile, status, seconds, programs, signals.has_come, gap, path, modules
    )


def _unrecorded_options(purpose: Purpose) -> str:
    """Return the options that the command gets from its user, and a recording must not have."""
    # A pack is for the same site, where jobs will have the variable too.
    forced = os.environ.get("PYOPENCL_BUILD_OPTIONS", "") if purpose == "record" else ""
    return " ".join(forced.split())


def _why_nothing(command: Sequence[str], log: Sequence[events.Event]) -> str:
    """Guess why a command built no program."""
    processes = of_type(events.ProcessDescribed, log)
    if of_type(events.BuiltForLocalDevice, log):
        return (
            "it chose the local device, and not the profile's; check PYOPENCL_CTX. "
            "Code that always runs on a CPU gains only from a pack, or from `warm`"
        )
    if any("pyopencl" in process.modules for process in processes):
        return f"it imported pyopencl, and made no program from source. {_OTHER_BUILDS}"
    has_python = processes or re.search(r"python|tox", " ".join(command))
    if not has_python or any(process.has_opencl for process in processes):
        return f"it does not use pyopencl. {_OTHER_BUILDS}"
    return (
        "it never imported pyopencl, or did so in a Python that does not see PYTHONPATH "
        "(python -I or -E, or tox without pass_env = PYTHONPATH)"
    )


def _cold_start(caches: Path) -> dict[str, str]:
    """Give the variables under which each program is built from source, as at a first start."""
    caches.mkdir()
    names = "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "NEO_CACHE_DIR", "AMD_COMGR_CACHE_DIR"
    folders = dict.fromkeys(names, str(caches))
    return {**folders, "PYOPENCL_NO_CACHE": "1", "CLKERNELS_FORMATS": "source"}


def _install_watcher(
    scratch: Path, purpose: Purpose, profile: Profile | None, variables: Mapping[str, str]
) -> str:
    """Fill a folder with what starts the watcher, and return the PYTHONPATH that has it."""
    settings = {
        "plugin": str(Path(__file__).resolve().parents[1]),
        "profile": profile and str(profile.file),
        "is_timed": purpose in ("coverage", "pack"),
        "keeps_ptx": purpose == "pack" and not profile,
        "unrecorded_options": _unrecorded_options(purpose),
        "environment": variables,
        "python": sys.executable,
        "python_path": os.pathsep.join(str(Path(p).absolute()) for p in sys.path),
    }
    (folder := scratch / "recorder").mkdir()
    (folder / "settings.json").write_bytes(json.dumps(settings).encode())
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), folder)
    Log(folder).start()
    return os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))


class _Signals:
    child: subprocess.Popen[bytes] | None = None
    has_come = False

    def handle(self, number: int, _frame: object) -> None:
        self.has_come = True
        if self.child and signal.Signals(number).name in _PASSED_ON:
            self.child.send_signal(number)


@contextlib.contextmanager
def _signals() -> Iterator[_Signals]:
    """Catch the signals that would end this process, so that the command decides when to."""
    signals = _Signals()
    with contextlib.ExitStack() as stack:
        for name in (*_WAITED_OUT, *_PASSED_ON):
            number = getattr(signal, name, None)
            is_main = threading.current_thread() is threading.main_thread()
            # The command inherits an ignored signal, as under nohup.
            if number and is_main and signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, signals.handle))
        yield signals
