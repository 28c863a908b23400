"""Runs a driver in child processes, so that its crash or its hang harms nothing.

`warm` and the plugin's build both use this. `child` is the other side.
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

_PYTHON = r"(.*-)?(python|pypy)[\d.]*[dtw]*(\.exe)?"  # the names of its program
# A package is imported by its path, since importing those around it may do anything.
_START = """
import sys
module, count, *places = sys.argv[1:]
sys.path[:] = places[int(count) :]
import importlib, types
package = sys.modules["_clkernels_child"] = types.ModuleType("_clkernels_child")
package.__path__ = places[: int(count)]
importlib.import_module(f"_clkernels_child.{module}").main()
"""
# What makes a child's binaries those of a plain build. None removes a variable.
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
# A child runs in a folder of its own, where these must still lead to the same places.
_OF_PATHS = {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"}
_OF_PATHS |= {"LD_LIBRARY_PATH", "CUDA_CACHE_PATH"}


class ChildError(ClKernelsError):
    """A child crashed or hung, and gave no result."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(f"the driver {message}")
        self.status = status  # None if it ran out of time


class Children:
    """Starts a new Python for each task, which is a function of `module` in `package`.

    `environment` changes that of this process. Raises ClKernelsError if this process is
    an application that only embeds Python.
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
        self._module, self._seconds = module, seconds
        changed = {**os.environ, **_PLAIN_BUILD, **environment}
        self._environment = {k: v for k, v in changed.items() if v is not None}
        for name in os.environ.keys() & _OF_PATHS:
            paths = os.environ[name].split(os.pathsep)
            self._environment[name] = os.pathsep.join(map(_from_here, paths))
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
        """Return what a task gives, with a context of `device` as its first argument.

        While it gives None, it runs again in the same folder. Raises ChildError, or
        RefusedError with the driver's own words.
        """
        request = json.dumps([task, device and device.identity, arguments])
        with tempfile.TemporaryDirectory(prefix="clkernels-") as name:
            folder = Path(name)
            (folder / "request.json").write_bytes(request.encode())
            answer_file, log, result = folder / "answer.json", folder / "log.txt", None
            while result is None:
                if (status := self._run(folder, log)) or not answer_file.exists():
                    last_words = log.read_text("utf-8", "replace").strip().splitlines()[-1:]
                    message = ": ".join([f"crashed with status {status}", *last_words])
                    raise ChildError(message, status)
                result, refusal = json.loads(answer_file.read_bytes())
                answer_file.unlink()
                if refusal is not None:
                    raise RefusedError(refusal)
        return result

    def _run(self, folder: Path, log: Path) -> int:
        places = [str(Path(place).absolute()) for place in (*self._places, *sys.path)]
        arguments = [self._module, str(len(self._places)), *places]
        # Not a pipe, which a grandchild could hold open past the time limit.
        with self._lock, log.open("wb") as output:
            if self._is_stopped:
                raise ChildError("was interrupted")
            child = subprocess.Popen(
                [sys.executable, "-W", "ignore", "-c", _START, *arguments],
                cwd=folder,
                env=self._environment,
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


def _from_here(path: str) -> str:
    """Make a relative path absolute, but leave the bare name of a library or an ICD file."""
    is_bare = (
        re.fullmatch(r"[^/\\]*\.(icd|dll|dylib|so[.\d]*)", path) and not Path(path).exists()
    )
    return path if is_bare or not path else os.path.join(Path.cwd(), path)  # noqa: PTH118


def usable_cores() -> int:
    """Count the cores that this process may use, which on a cluster are few. At most 32."""
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), 32)
    return min(os.cpu_count() or 1, 32)
