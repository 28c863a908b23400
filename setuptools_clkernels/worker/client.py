"""The parent's side: asks a fresh worker process for one thing."""

from __future__ import annotations

import base64
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import processes
from ..project.programs import SourceProgram
from ..runtime.core.opencl import switches
from ..runtime.core.opencl.devices import Device
from ..runtime.core.source.options import Options
from ..runtime.core.store.entries import Artifact

POCL_VARIANT = "POCL_KERNELLIB_NAME"
_LISTING_SECONDS = 120

# For each kernel, its argument count and attributes.
Interface = dict[str, dict[str, Any]]


class DriverError(Exception):
    """The worker crashed or hung. The message goes on from "the driver"."""

    def __init__(
        self, message: str, *, timed_out: bool = False, was_killed: bool = False
    ) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.was_killed = was_killed  # from outside, as by Ctrl-C


class HostBuild(NamedTuple):
    binary: bytes
    kernels: list[str]
    log: str | None  # of a build that failed


class PtxBuild(NamedTuple):
    ptx: str  # empty if the driver refused the program
    log: str  # of a build that failed


def list_devices(variant: str | None = None) -> list[Device]:
    """`variant`, here and below, is the kind of CPU that PoCL is to compile for."""
    return list(map(_device, _ask("list_devices", _LISTING_SECONDS, variant=variant)))


def default_device() -> Device:
    """The one that pyopencl picks, which follows PYOPENCL_CTX."""
    return _device(_ask("default_device", _LISTING_SECONDS))


def device_profile() -> dict[str, Any]:
    """All that the same device answers, in the form of a profile."""
    return dict(_ask("device_profile", _LISTING_SECONDS))


def compile_program(
    device: Device, program: SourceProgram, seconds: float, variant: str | None = None
) -> HostBuild:
    with tempfile.TemporaryDirectory(prefix="clkernels-") as shared:
        ask = partial(
            _ask,
            "compile_program",
            seconds,
            shared,
            variant,
            identity=device.identity,
            text=program.text,
            options=program.options,
            launches=sorted(program.launches),
        )
        answer = next(filter(None, (ask(turn=turn) for turn in itertools.count())))
    binary = base64.b64decode(answer.get("binary", ""))
    return HostBuild(binary, answer.get("kernels", []), answer.get("log"))


def compile_to_ptx(
    device: Device, sources: Sequence[tuple[str, str, Options]], seconds: float
) -> list[PtxBuild]:
    """What NVIDIA's driver makes of each: declarations to put first, a text and its options."""
    answer = _ask("compile_to_ptx", seconds, identity=device.identity, sources=sources)
    return [PtxBuild(*pair) for pair in answer]


def source_interface(
    device: Device, text: str, options: Options, seconds: float
) -> Interface | str:
    """What a source build offers, or why it failed."""
    answer: Interface | str = _ask(
        "source_interface",
        seconds,
        identity=device.identity,
        text=text,
        options=options,
    )
    return answer


def artifact_interface(
    device: Device, artifact: Artifact, code: bytes, seconds: float
) -> Interface | str:
    """What an artifact offers in a process that has built no source, or why not."""
    answer: Interface | str = _ask(
        "artifact_interface",
        seconds,
        identity=device.identity,
        artifact=artifact.to_json(),
        code=base64.b64encode(code).decode(),
    )
    return answer


def _device(fields: dict[str, Any]) -> Device:
    return Device(**{**fields, "features": frozenset(fields["features"])})


def _ask(
    task: str,
    seconds: float,
    shared: str = "",
    variant: str | None = None,
    **arguments: object,
) -> Any:
    """`shared` is a folder to run in, where PoCL's cache lasts from one task to the next."""
    with tempfile.TemporaryDirectory(prefix="clkernels-") as name:
        folder = Path(shared or name)
        (folder / "answer.json").unlink(missing_ok=True)
        (folder / "request.json").write_bytes(json.dumps([task, arguments]).encode())
        environment = {
            # A build front end may have changed this process's path.
            "PYTHONPATH": os.pathsep.join(str(Path(p).absolute()) for p in sys.path if p),
            # PoCL writes this path into its binaries, so it must name no real folder.
            **switches.for_a_plain_build("pocl"),
            "CUDA_CACHE_DISABLE": "1",
            POCL_VARIANT: variant or os.environ.get(POCL_VARIANT),
        }
        command = [sys.executable, "-W", "ignore", "-m", f"{__package__}.tasks"]
        try:
            finished = processes.run(command, folder, seconds, environment)
        except subprocess.TimeoutExpired:
            raise DriverError(f"timed out after {seconds:g} s", timed_out=True) from None
        answer = folder / "answer.json"
        if finished.status or not answer.exists():
            last_words = "".join(f": {line}" for line in finished.output.splitlines()[-1:])
            raise DriverError(
                f"crashed with status {finished.status}{last_words}",
                was_killed=finished.was_killed,
            )
        return json.loads(answer.read_bytes())
