"""Runs a driver in child processes, so that its crash or its hang harms nothing."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.opencl import switches
from ..core.opencl.devices import Device
from ..core.store.entries import ProgramRecord

_SECONDS = 1800
_LOADER = __name__.rsplit(".", 2)[0]
# The loader is imported by its path, since importing the package around it may do anything.
_START = """
import importlib, sys, types
loader = sys.modules["_warming"] = types.ModuleType("_warming")
loader.__path__ = sys.argv[1:]
importlib.import_module("_warming.warming.child").main()
"""


class NotBuiltError(Exception):
    """The driver refused a program, crashed or hung."""


class Children:
    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False
        self._lock = threading.Lock()

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for child in self._running:
                child.kill()

    def build(
        self, device: Device, record: ProgramRecord, text: str
    ) -> tuple[list[str], bytes]:
        """The kernels' names and a binary, which a fresh process has loaded."""
        program = {"text": text, "options": record.options, "launches": record.launches}
        with tempfile.TemporaryDirectory(prefix="clkernels-") as name:
            folder = Path(name)
            turns = (
                self._ask(folder, "build", device, **program, turn=n)
                for n in itertools.count()
            )
            kernels = next(answer for answer in turns if answer is not None)
            binary = (folder / "binary").read_bytes()
        if not binary:
            raise NotBuiltError("the driver gave no binary")
        self.load(device, binary, record.options.flags, kernels)
        return kernels, binary

    def load(
        self, device: Device, binary: bytes, flags: Sequence[str], kernels: Sequence[str]
    ) -> bool:
        """Whether the driver takes it without compiling. Raises NotBuiltError if it refuses."""
        with tempfile.TemporaryDirectory(prefix="clkernels-") as name:
            Path(name, "binary").write_bytes(binary)
            return bool(self._ask(Path(name), "load", device, flags=flags, kernels=kernels))

    def _ask(self, folder: Path, step: str, device: Device, **arguments: object) -> Any:
        answer_file, log = folder / "answer.json", folder / "log.txt"
        answer_file.unlink(missing_ok=True)
        request = json.dumps([step, device.identity, arguments])
        (folder / "request.json").write_bytes(request.encode())
        status = self._run(folder, log)
        if status or not answer_file.exists():
            last_words = log.read_text("utf-8", "replace").strip().splitlines()[-1:]
            raise NotBuiltError(
                ": ".join([f"the driver crashed with status {status}", *last_words])
            )
        answer = json.loads(answer_file.read_bytes())
        if "error" in answer:
            raise NotBuiltError(answer["error"])
        return answer["result"]

    def _run(self, folder: Path, log: Path) -> int:
        environment = {
            **os.environ,
            **switches.for_a_plain_build("pocl"),
            "PYTHONPATH": os.pathsep.join(
                str(Path(entry).absolute()) for entry in sys.path
            ),
        }
        places = (str(Path(place).absolute()) for place in sys.modules[_LOADER].__path__)
        with self._lock, log.open("wb") as output:
            if self._is_stopped:
                raise NotBuiltError("it was interrupted")
            child = subprocess.Popen(
                [sys.executable, "-W", "ignore", "-c", _START, *places],
                cwd=folder,
                env={
                    name: value for name, value in environment.items() if value is not None
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            self._running.add(child)
        try:
            return child.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
            raise NotBuiltError(f"the driver took over {_SECONDS} s") from None
        finally:
            with self._lock:
                self._running.remove(child)
