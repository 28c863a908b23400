"""Runs a command with the watcher inside it, and reports what its processes built."""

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
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..errors import ClKernelsError
from ..messages import say, warn
from ..processes import has_died
from . import events
from .home import separate_home
from .log import Log, LogContents
from .profiles import Profile
from .seen import Seen, of_type, programs_of
from .settings import WatcherSettings
from .signals import relay_signals

Purpose = Literal["record", "coverage", "pack", "add", "test"]

_TIMED_PURPOSES = ("coverage", "pack", "add")
_PURPOSES_THAT_STORE_NOTHING = ("coverage", "test")
_WATCHER_FOLDER = "recorder"  # in the run's scratch folder; it also holds the log
_DRIVER_CACHE_VARIABLES = (
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "NEO_CACHE_DIR",
    "AMD_COMGR_CACHE_DIR",
)
_STARTS_PYTHON = re.compile(r"python|tox")  # in a command line
_ADVICE_FOR_OTHER_BUILDS = (
    "Builds through OpenCL's C API, or through other bindings, cannot be prebuilt. For those, "
    "keep the driver's own cache: POCL_CACHE_DIR, CUDA_CACHE_PATH or NEO_CACHE_DIR"
)


@dataclass(frozen=True)
class Observation:
    """The result of one run of a command: its exit status, and the programs that it built."""

    profile: Profile | None
    status: int
    seconds: float  # the duration of the whole command
    programs: list[Seen]
    was_interrupted: bool
    gap: str | None  # why programs may be missing, even if the status is 0
    search_path: list[str]  # the entries of `sys.path` in all of the command's Pythons
    modules: dict[str, str]  # the file of each top-level module that those Pythons imported

    @property
    def where(self) -> str:
        """The start of a message about this run: "as nvidia, ", or empty without a profile."""
        return f"as {self.profile.name}, " if self.profile else ""

    @property
    def ending(self) -> str:
        """A message with the exit status or the signal that ended a failed command."""
        if not has_died(self.status):
            return f"{self.where}the command exited with status {self.status}"
        signal_names = {-number: number.name for number in signal.Signals}
        cause = signal_names.get(self.status, f"the fault {self.status:#x}")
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
    """Run `command` until it ends, and return what it built.

    With a `profile`, pyopencl reports that profile's device to the command.
    Raises ClKernelsError if the command is not found.
    """
    command_line = _command_line(command)
    if profile:
        say(
            f"pyopencl will report {profile.device.name}. Kernels still run on the local driver, "
            "so the command's results and the files that it writes can be wrong."
        )
    with contextlib.ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(
            prefix="clkernels-", ignore_cleanup_errors=True
        )
        scratch = Path(stack.enter_context(temporary))
        relay = stack.enter_context(relay_signals())

        variables: dict[str, str] = {}
        if profile:
            variables |= stack.enter_context(separate_home(scratch / "home"))
        if profile or purpose in _TIMED_PURPOSES:
            variables |= _cold_start_variables(scratch / "caches")
        settings = _watcher_settings(purpose, profile, variables)
        python_path = _install_watcher(scratch / _WATCHER_FOLDER, settings)
        if settings.unrecorded_options:
            say("the recording leaves out PYOPENCL_BUILD_OPTIONS, which users do not have")

        start = time.perf_counter()
        relay.child = subprocess.Popen(
            command_line,
            env={**os.environ, **environment, **variables, "PYTHONPATH": python_path},
            stdout=sys.stderr if to_stderr else None,
            cwd=cwd,
            close_fds=False,
        )
        status = relay.child.wait()
        seconds = time.perf_counter() - start
        log = Log(scratch / _WATCHER_FOLDER).read()

    keeps_paths = purpose in _PURPOSES_THAT_STORE_NOTHING
    programs = programs_of(log.events, profile, scratch, keeps_paths=keeps_paths)
    _warn_of_emptied_kernels(programs)
    processes = of_type(events.ProcessDescribed, log.events)
    return Observation(
        profile=profile,
        status=status,
        seconds=seconds,
        programs=programs,
        was_interrupted=relay.has_received_signal,
        gap=_explain_gap(command, log, programs),
        search_path=_joined_search_path(processes),
        modules=_joined_modules(processes),
    )


def _command_line(command: Sequence[str]) -> Sequence[str]:
    """Return the arguments for `Popen`. Raises ClKernelsError if the command is not found."""
    executable = shutil.which(command[0])
    if not executable:
        raise ClKernelsError(f"the command {command[0]!r} was not found")
    if os.name == "posix":
        return command
    return [executable, *command[1:]]


def _cold_start_variables(caches: Path) -> dict[str, str]:
    """Create an empty cache folder, and return variables that force builds from source."""
    caches.mkdir()
    variables = dict.fromkeys(_DRIVER_CACHE_VARIABLES, str(caches))
    variables["PYOPENCL_NO_CACHE"] = "1"
    variables["CLKERNELS_FORMATS"] = "source"
    return variables


def _watcher_settings(
    purpose: Purpose, profile: Profile | None, variables: Mapping[str, str]
) -> WatcherSettings:
    search_path = [str(Path(entry).absolute()) for entry in sys.path]
    return WatcherSettings(
        plugin=str(Path(__file__).resolve().parents[1]),
        profile=str(profile.file) if profile else None,
        is_timed=purpose in _TIMED_PURPOSES,
        keeps_ptx=purpose == "pack" and not profile,
        unrecorded_options=_unrecorded_options(purpose),
        environment=variables,
        python=sys.executable,
        python_path=os.pathsep.join(search_path),
    )


def _unrecorded_options(purpose: Purpose) -> str:
    """Return the user's PYOPENCL_BUILD_OPTIONS, if they must stay out of the recordings."""
    if purpose not in ("record", "add"):
        return ""  # a pack is used at the same site, where jobs have the variable too
    options = os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    return " ".join(options.split())


def _install_watcher(folder: Path, settings: WatcherSettings) -> str:
    """Write the watcher's start-up files into `folder`. Return a PYTHONPATH that has it."""
    folder.mkdir()
    (folder / "settings.json").write_bytes(json.dumps(settings._asdict()).encode())
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), folder)
    Log(folder).start()
    entries = [str(folder)]
    if inherited := os.getenv("PYTHONPATH"):
        entries.append(inherited)
    return os.pathsep.join(entries)


def _warn_of_emptied_kernels(programs: Sequence[Seen]) -> None:
    emptied: set[str] = set()
    for seen in programs:
        if seen.is_emptied:
            emptied.update(seen.kernels)
    if emptied:
        names = ", ".join(sorted(emptied))
        warn(f"the local driver refused these kernels, so they did nothing: {names}")


def _explain_gap(
    command: Sequence[str], log: LogContents, programs: Sequence[Seen]
) -> str | None:
    """Say why the run may have missed programs, or return None if it missed none."""
    if not log.is_complete:
        return "not all that the command built could be logged (the temporary folder may be full)"
    if not programs:
        cause = _why_nothing_was_built(command, log.events)
        return f"the command built nothing through pyopencl: {cause}"
    return None


def _why_nothing_was_built(command: Sequence[str], log: Sequence[events.Event]) -> str:
    """Return the most likely reason why a command built no program."""
    if of_type(events.BuiltForLocalDevice, log):
        return (
            "it chose the local device, and not the profile's; check PYOPENCL_CTX. "
            "Code that always runs on a CPU gains only from a pack, or from `warm`"
        )
    processes = of_type(events.ProcessDescribed, log)
    if any("pyopencl" in process.modules for process in processes):
        return (
            "it imported pyopencl, and made no program from source. "
            f"{_ADVICE_FOR_OTHER_BUILDS}"
        )
    uses_python = processes or _STARTS_PYTHON.search(" ".join(command))
    if not uses_python or any(process.has_opencl for process in processes):
        return f"it does not use pyopencl. {_ADVICE_FOR_OTHER_BUILDS}"
    return (
        "it never imported pyopencl, or did so in a Python that does not see PYTHONPATH "
        "(python -I or -E, or tox without pass_env = PYTHONPATH)"
    )


def _joined_search_path(processes: Sequence[events.ProcessDescribed]) -> list[str]:
    """Return the `sys.path` entries of all processes, in order and without duplicates."""
    entries = []
    for process in processes:
        entries += process.search_path
    return list(dict.fromkeys(entries))


def _joined_modules(processes: Sequence[events.ProcessDescribed]) -> dict[str, str]:
    """Return the file of each top-level module that any of the processes imported."""
    modules = {}
    for process in processes:
        modules.update(process.modules)
    return modules
