"""Runs the functions of `worker.tasks` in child processes.

Every function here raises ChildError if the child process crashes or times out.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..project.programs import SourceProgram
from ..runtime.device import Device
from ..runtime.options import Options
from ..runtime.runner import Runner
from ..runtime.store import Artifact

POCL_VARIANT = "POCL_KERNELLIB_NAME"  # selects the kind of CPU that PoCL compiles for
_QUERY_SECONDS = 120  # the time limit for a task that only asks about devices

# The properties of each kernel in a program, such as its argument count, by kernel name.
Interface = dict[str, dict[str, Any]]


def list_devices(variant: str | None = None) -> list[Device]:
    """List this machine's OpenCL devices.

    `variant` is the kind of CPU that PoCL is to compile for.
    """
    descriptions = _ask("list_devices", variant=variant)
    return [Device.from_json(description) for description in descriptions]


def default_device() -> Device:
    """Return the device that pyopencl picks by default. PYOPENCL_CTX changes the choice."""
    return Device.from_json(_ask("default_device"))


def device_profile() -> dict[str, Any]:
    """Return the fields of a profile that describes pyopencl's default device."""
    return dict(_ask("device_profile"))


def new_runner() -> Runner:
    """Make a runner for the functions that take one. The caller must stop it."""
    plugin_package = __name__.partition(".")[0]
    return Runner(plugin_package, "worker.tasks")


def compile_program(
    runner: Runner,
    device: Device,
    program: SourceProgram,
    seconds: float,
    variant: str | None = None,
) -> tuple[bytes, list[str]]:
    """Compile a program with the device's driver. Return the binary and the kernel names.

    Raises RefusedError if the driver refuses the program.
    """
    binary, kernels = runner.ask(
        "make_binary",
        device,
        seconds=seconds,
        environment=_environment(variant),
        group=program.options.flags,
        text=program.text,
        options=program.options,
        launches=sorted(program.launches),
    )
    return bytes.fromhex(binary), kernels


def compile_to_ptx(
    device: Device, sources: Sequence[tuple[str, str, Options]], seconds: float
) -> list[tuple[str, str]]:
    """Compile several programs to PTX with NVIDIA's driver.

    Each item of `sources` holds declarations to put before the text, the text, and its
    options. Each result holds the PTX and the error log. The PTX is empty if the driver
    refused that program.
    """
    return list(_ask("compile_to_ptx", device, seconds, sources=sources))


def source_interface(
    runner: Runner, device: Device, text: str, options: Options, seconds: float
) -> Interface:
    """Build a text from source, and return the properties of its kernels.

    Raises RefusedError if the text does not compile.
    """
    interface = runner.ask(
        "source_interface",
        device,
        seconds=seconds,
        environment=_environment(),
        group=options.flags,
        text=text,
        options=options,
    )
    return dict(interface)


def artifact_interface(
    runner: Runner, device: Device, artifact: Artifact, code: bytes, seconds: float
) -> Interface:
    """Load an artifact's code, and return the properties of its kernels.

    The worker has built no source, because a source build can hide a driver's crash.
    Raises RefusedError if the driver refuses the code.
    """
    interface = runner.ask(
        "artifact_interface",
        device,
        seconds=seconds,
        environment=_environment(),
        # Loading SPIR-V or PTX starts the driver's compiler, which could hide a crash too.
        group=(artifact.format, *artifact.build_flags),
        code=code.hex(),
        is_spirv=artifact.format == "spirv",
        flags=artifact.build_flags,
        kernels=artifact.kernels,
    )
    return dict(interface)


def _ask(
    task: str,
    device: Device | None = None,
    seconds: float = _QUERY_SECONDS,
    variant: str | None = None,
    **arguments: Any,
) -> Any:
    """Run a task in a process of its own, which ends with the task."""
    environment = _environment(variant)
    return new_runner().ask(
        task, device, seconds=seconds, environment=environment, **arguments
    )


def _environment(variant: str | None = None) -> dict[str, str]:
    environment = {"CUDA_CACHE_DISABLE": "1"}
    if variant:
        environment[POCL_VARIANT] = variant
    return environment
