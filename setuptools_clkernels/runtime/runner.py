"""Runs a driver in child processes, so that a crash or a hang harms nothing.

`warm` and the plugin's build both use this. The child runs a function of `tasks`.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .device import Device
from .errors import ClKernelsError, RefusedError
from .installed import IS_FROZEN
from .variables import variables_of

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
    "POCL_CACHE_DIR": "pocl",
    "POCL_KERNEL_CACHE": None,
    "POCL_BINARY_SPECIALIZE_WG": None,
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


class Runner:
    """Starts a new Python for each task, which is a function of `module` in `package`.

    A task may take `seconds`. `environment` has variables to set for it. Raises
    ClKernelsError in an application that is frozen or embeds Python.
    """

    def __init__(
        self, package: str, module: str, seconds: float, environment: Mapping[str, str] = {}
    ) -> None:
        program = Path(sys.executable or "").name.lower()
        if IS_FROZEN or not re.fullmatch(_PYTHON, program):
            raise ClKernelsError(
                f"this needs to start Python, but runs in the application {program!r}, which "
                "is frozen or embeds Python; use the command line of a plain Python"
            )
        self._places = list(sys.modules[package].__path__)
        self._module = module
        self._seconds = seconds
        self._variables: dict[str, str | None] = {
            **os.environ,
            **_PLAIN_BUILD,
            **environment,
        }
        for name in os.environ.keys() & _PATH_VARIABLES:
            paths = os.environ[name].split(os.pathsep)
            self._variables[name] = os.pathsep.join(map(_absolute, paths))
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False
        self._lock = threading.Lock()

    def stop(self) -> None:
        """Kill the children that are running, and start no more."""
        with self._lock:
            self._is_stopped = True
            for child in self._running:
                child.kill()

    def ask(self, task: str, device: Device | None = None, **arguments: object) -> Any:
        """Run a task and return its result. With `device`, its first argument is a context.

        A task that returns None is run again, in a new process and the same folder. Raises
        ChildError, or RefusedError with the driver's log.
        """
        request = json.dumps([task, device and device.to_json(), arguments])
        environment = self._environment_for(device)
        with tempfile.TemporaryDirectory(prefix="clkernels-") as name:
            folder = Path(name)
            (folder / "request.json").write_bytes(request.encode())
            while (result := self._answer(folder, environment)) is None:
                pass
        return result

    def _environment_for(self, device: Device | None) -> dict[str, str]:
        """Return the child's environment, in which the driver has the variables of `device`."""
        variables = dict(self._variables)
        if device:
            for name, _ in variables_of(device.driver, is_gpu=device.is_gpu):
                variables[name] = None
            variables.update(device.variables)
        return {name: value for name, value in variables.items() if value is not None}

    def _answer(self, folder: Path, environment: Mapping[str, str]) -> Any:
        """Run one child on the request in `folder`, and return its result."""
        answer_file = folder / "answer.json"
        log = folder / "log.txt"
        status = self._run(folder, log, environment)
        if status or not answer_file.exists():
            last_line = log.read_text("utf-8", "replace").strip().splitlines()[-1:]
            raise ChildError(
                ": ".join([f"crashed with status {status}", *last_line]), status
            )
        result, refusal = json.loads(answer_file.read_bytes())
        answer_file.unlink()
        if refusal is not None:
            raise RefusedError(refusal)
        return result

    def _run(self, folder: Path, log: Path, environment: Mapping[str, str]) -> int:
        places = [str(Path(place).absolute()) for place in (*self._places, *sys.path)]
        arguments = [self._module, str(len(self._places)), *places]
        # Not a pipe, which a grandchild could hold open past the time limit.
        with self._lock, log.open("wb") as output:
            if self._is_stopped:
                raise ChildError("was interrupted")
            child = subprocess.Popen(
                [sys.executable, "-W", "ignore", "-c", _START, *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            self._running.add(child)
        try:
            return child.wait(self._seconds)
        except subprocess.TimeoutExpired:
            raise ChildError(f"timed out after {self._seconds:g} s") from None
        finally:
            child.kill()
            child.wait()
            with self._lock:
                self._running.remove(child)


def _absolute(path: str) -> str:
    """Make a path absolute, unless it is the bare name of a library or of an ICD file."""
    is_file_name = re.fullmatch(r"[^/\\]*\.(icd|dll|dylib|so[.\d]*)", path)
    if not path or (is_file_name and not Path(path).exists()):
        return path
    return os.path.join(Path.cwd(), path)  # noqa: PTH118  (it keeps a final slash)


def usable_cores() -> int:
    """Count the cores that this process may use, up to 32."""
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), 32)
    return min(os.cpu_count() or 1, 32)
