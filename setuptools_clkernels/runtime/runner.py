"""Runs a driver in child processes, so that a crash or a hang harms nothing.

`warm` and the plugin's build both use this. A child is a *worker*, which runs functions
of `tasks`, one at a time. Requests and answers are files in the worker's own folder. A line
on its standard input announces a request, and the end of that input ends the worker.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .device import Device
from .errors import ClKernelsError, RefusedError
from .installed import IS_FROZEN
from .pool import usable_cores
from .variables import variables_of

# In a worker's folder.
REQUEST = Path("request.json")
ANSWER = Path("answer.json")
POCL_CACHE = Path("pocl")
_LOG = Path("log.txt")
_STEP = Path("step.txt")

_POLL_SECONDS = 0.002
# What Python's executable may be called.
_PYTHON = r"(.*-)?(python|pypy)[\d.]*[dtw]*(\.exe)?"
# The child imports our package by its path. Importing the packages around it could do anything.
_START = """
import sys
module, count, *places = sys.argv[1:]
sys.path[:] = places[int(count) :]
import importlib, types
package = sys.modules["_clkernels_child"] = types.ModuleType("_clkernels_child")
package.__path__ = places[: int(count)]
importlib.import_module(f"_clkernels_child.{module}").main()
"""
# The child's variables, so that it makes the binary of a plain build. None removes one.
_PLAIN_BUILD = {
    "PYOPENCL_BUILD_OPTIONS": None,
    "PYOPENCL_NO_CACHE": "1",
    "CLKERNELS_REPORT": None,
    "CLKERNELS_FORMATS": "source",  # a pack must not stand in for the driver
    # A PoCL binary is a copy of the program's folder in this cache, and holds that path.
    "POCL_CACHE_DIR": str(POCL_CACHE),
    "POCL_KERNEL_CACHE": None,
    "POCL_BINARY_SPECIALIZE_WG": None,
    "OPENBLAS_NUM_THREADS": "1",  # or NumPy's threads keep other cores busy as it starts
}
# These hold paths, which must be made absolute, since a child runs in a folder of its own.
_PATH_VARIABLES = (
    "OCL_ICD_VENDORS",
    "OCL_ICD_FILENAMES",
    "OPENCL_VENDOR_PATH",
    "LD_LIBRARY_PATH",
    "CUDA_CACHE_PATH",
)


class ChildError(ClKernelsError):
    """A child crashed or hung, and gave no result."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(f"the driver {message}")
        self.status = status  # None if it ran out of time


@contextlib.contextmanager
def step(doing: str) -> Iterator[None]:
    """In a worker, say what it is doing, for the message about a crash or a time-out."""
    _STEP.write_text(doing, "utf-8")
    yield
    _STEP.unlink()


class _Worker:
    """One child process, and its folder."""

    def __init__(self, command: list[str], environment: Mapping[str, str]) -> None:
        self._temporary = tempfile.TemporaryDirectory(
            prefix="clkernels-", ignore_cleanup_errors=True
        )
        self._folder = Path(self._temporary.name)
        # Not a pipe, which someone would have to keep reading.
        with (self._folder / _LOG).open("ab") as log:
            self.process = subprocess.Popen(
                command,
                bufsize=0,
                cwd=self._folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def ask(self, request: bytes, seconds: float) -> Any:
        """Have the child run a task, and return the result. Raises as `Runner.ask` does."""
        (self._folder / REQUEST).write_bytes(request)
        log_start = (self._folder / _LOG).stat().st_size
        assert self.process.stdin
        with contextlib.suppress(OSError):  # if the child has ended, we see that below
            self.process.stdin.write(b"\n")

        answer = self._folder / ANSWER
        deadline = time.monotonic() + seconds
        while not answer.exists():
            if (status := self.process.poll()) is not None:
                message = f"crashed with status {status}{self._step()}"
                raise ChildError(message + self._last_words(log_start), status)
            if time.monotonic() > deadline:
                raise ChildError(f"timed out after {seconds:g} s{self._step()}")
            time.sleep(_POLL_SECONDS)
        result, refusal = json.loads(answer.read_bytes())
        answer.unlink()
        if refusal is not None:
            raise RefusedError(refusal)
        return result

    def _step(self) -> str:
        try:
            return f" while {(self._folder / _STEP).read_text('utf-8')}"
        except FileNotFoundError:
            return ""

    def _last_words(self, log_start: int) -> str:
        log = (self._folder / _LOG).read_bytes()[log_start:]
        lines = log.decode(errors="replace").strip().splitlines()
        return f": {lines[-1]}" if lines else ""

    def close(self) -> None:
        """Kill the child, and delete its folder."""
        with self.process:
            self.process.kill()
        self._temporary.cleanup()


class Runner:
    """Runs tasks, which are functions of `module` in `package`, in workers. Call `stop` last.

    Several threads may use it at once. Raises ClKernelsError in an application that is
    frozen or embeds Python.
    """

    def __init__(self, package: str, module: str) -> None:
        program = Path(sys.executable or "").name.lower()
        if IS_FROZEN or not re.fullmatch(_PYTHON, program):
            raise ClKernelsError(
                f"this needs to start Python, but runs in the application {program!r}, which "
                "is frozen or embeds Python; use the command line of a plain Python"
            )
        package_path = list(sys.modules[package].__path__)
        places = [str(Path(place).absolute()) for place in (*package_path, *sys.path)]
        self._command = [sys.executable, "-W", "ignore", "-c", _START]
        self._command += [module, str(len(package_path)), *places]
        self._busy: set[_Worker] = set()
        self._idle: dict[_Worker, Hashable] = {}  # with the kind of each, oldest first
        # For each core, one worker that builds and one that checks. Two more for rare kinds.
        self._most_idle = 2 * usable_cores() + 2
        self._is_stopped = False
        self._lock = threading.Lock()

    def stop(self) -> None:
        """Kill all workers, and start no more."""
        with self._lock:
            self._is_stopped = True
            for worker in self._busy:
                worker.process.kill()  # the thread that waits for it cleans up
            for worker in self._idle:
                worker.close()
            self._idle.clear()

    def ask(
        self,
        task: str,
        device: Device | None = None,
        *,
        seconds: float,
        environment: Mapping[str, str] = {},
        group: Hashable | None = None,
        **arguments: object,
    ) -> Any:
        """Run a task and return its result. With `device`, its first argument is a context.

        It may take `seconds`, and `environment` has variables to set for it. Calls with the
        same task, device, environment and `group` share workers. With no group, the call
        gets a process of its own. Raises ChildError, or RefusedError with the driver's log.
        """
        request = json.dumps([task, device and device.to_json(), arguments]).encode()
        kind = None if group is None else (task, device, tuple(environment.items()), group)
        if worker := self._take_idle(kind):
            try:
                return self._use(worker, kind, request, seconds)
            except ChildError as error:
                # An earlier task may have caused a crash, so a new worker tries again.
                if error.status is None:
                    raise
        worker = self._start(_environment_for(device, environment))
        return self._use(worker, kind, request, seconds)

    def _take_idle(self, kind: Hashable) -> _Worker | None:
        with self._lock:
            for worker, its_kind in self._idle.items():
                if its_kind == kind:
                    del self._idle[worker]
                    self._busy.add(worker)
                    return worker
        return None

    def _start(self, environment: Mapping[str, str]) -> _Worker:
        with self._lock:
            if self._is_stopped:
                raise ChildError("was interrupted")
            worker = _Worker(self._command, environment)
            self._busy.add(worker)
        return worker

    def _use(self, worker: _Worker, kind: Hashable, request: bytes, seconds: float) -> Any:
        try:
            result = worker.ask(request, seconds)
        except BaseException:
            self._release(worker, None)  # any failure may leave the driver in a bad state
            raise
        self._release(worker, kind)
        return result

    def _release(self, worker: _Worker, kind: Hashable | None) -> None:
        """Keep a worker for more tasks of this kind. With no kind, close it."""
        with self._lock:
            self._busy.remove(worker)
            if kind is not None and not self._is_stopped:
                self._idle[worker] = kind
                if len(self._idle) <= self._most_idle:
                    return
                worker = next(iter(self._idle))
                del self._idle[worker]
        worker.close()


def _environment_for(device: Device | None, changes: Mapping[str, str]) -> dict[str, str]:
    """Return a worker's environment, in which the driver has the variables of `device`."""
    variables = {**os.environ, **_PLAIN_BUILD, **changes}
    for name in os.environ.keys() & _PATH_VARIABLES:
        paths = os.environ[name].split(os.pathsep)
        variables[name] = os.pathsep.join(map(_absolute, paths))
    if device:
        for name, _ in variables_of(device.driver, is_gpu=device.is_gpu):
            variables[name] = None
        variables.update(device.variables)
    return {name: value for name, value in variables.items() if value is not None}


def _absolute(path: str) -> str:
    """Make a path absolute, unless it is the bare name of a library or of an ICD file."""
    is_file_name = re.fullmatch(r"[^/\\]*\.(icd|dll|dylib|so[.\d]*)", path)
    if not path or (is_file_name and not Path(path).exists()):
        return path
    return os.path.join(Path.cwd(), path)  # noqa: PTH118  (it keeps a final slash)
