"""Asks a fresh worker process for one thing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..project.programs import SourceProgram
from ..runtime.device import Device
from ..runtime.options import Options
from ..runtime.runner import Runner
from ..runtime.store import Artifact

POCL_VARIANT = "POCL_KERNELLIB_NAME"
_LISTING_SECONDS = 120

# For each kernel, its argument count and attributes.
Interface = dict[str, dict[str, Any]]


def list_devices(variant: str | None = None) -> list[Device]:
    """List this machine's devices. Raises ChildError, as all functions here do.

    `variant` is the kind of CPU that PoCL is to compile for.
    """
    return list(map(Device.from_json, _workers(variant=variant).ask("list_devices")))


def default_device() -> Device:
    """Describe the device that pyopencl picks, which follows PYOPENCL_CTX."""
    return Device.from_json(_workers().ask("default_device"))


def device_profile() -> dict[str, Any]:
    """Return all that the default device answers, in the form of a profile."""
    return dict(_workers().ask("device_profile"))


def compile_program(
    device: Device, program: SourceProgram, seconds: float, variant: str | None = None
) -> tuple[bytes, list[str]]:
    """Return the driver's binary and its kernels' names. Raises RefusedError if it refuses."""
    binary, kernels = _workers(seconds, variant).ask(
        "make_binary",
        device,
        text=program.text,
        options=program.options,
        launches=sorted(program.launches),
    )
    return bytes.fromhex(binary), kernels


def compile_to_ptx(
    device: Device, sources: Sequence[tuple[str, str, Options]], seconds: float
) -> list[tuple[str, str]]:
    """Have NVIDIA's driver compile each: declarations to put first, a text and its options.

    Returns the PTX and the log of each. The PTX is empty where the driver refused.
    """
    return list(_workers(seconds).ask("compile_to_ptx", device, sources=sources))


def source_interface(
    device: Device, text: str, options: Options, seconds: float
) -> Interface:
    """Return what a source build offers. Raises RefusedError if it fails."""
    return dict(
        _workers(seconds).ask("source_interface", device, text=text, options=options)
    )


def artifact_interface(
    device: Device, artifact: Artifact, code: bytes, seconds: float
) -> Interface:
    """Return what an artifact offers in a process that has built no source.

    Raises RefusedError if the driver refuses it.
    """
    interface = _workers(seconds).ask(
        "artifact_interface",
        device,
        code=code.hex(),
        is_spirv=artifact.format == "spirv",
        flags=artifact.build_flags,
        kernels=artifact.kernels,
    )
    return dict(interface)


def _workers(seconds: float = _LISTING_SECONDS, variant: str | None = None) -> Runner:
    environment = {"CUDA_CACHE_DISABLE": "1"}
    if variant:
        environment[POCL_VARIANT] = variant
    return Runner(__name__.partition(".")[0], "worker.tasks", seconds, environment)
