"""Compiles with each OpenCL driver on the build machine, and keeps the driver's binary.

Such a binary is used only on a device whose identity is exactly that of the device here.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.device import Device
from ...runtime.digests import digest, encode
from ...runtime.errors import NO_DEVICE_REMEDY, RefusedError
from ...runtime.options import SOURCE_ONLY_FLAG
from ...runtime.runner import ChildError
from ...runtime.store import Artifact, Requirements
from ...worker import client
from ..base import Compiled, Compiler
from ..clang.tool import short_log
from ..errors import CompileError, MissingToolError, NotTried, ToolError, UnsupportedError
from ..toolbox import Toolbox

# The list is short because each kind of CPU takes as long to compile for as the first.
_DEFAULT_POCL_CPUS = "avx2,avx512"
# A program may take this many times as long as in the recorded job, and these seconds more.
_MOST_SLOWDOWN = 20
_SPARE_SECONDS = 30


class Host(Compiler):
    """Makes code for the target `host`, which stands for every device on this machine."""

    def __init__(self, toolbox: Toolbox) -> None:
        self.timeout = toolbox.project.settings.timeout
        try:
            devices = client.list_devices()
            self.pocl_variants = _pocl_variants(devices)
        except ChildError as error:
            raise MissingToolError(f"while it listed its devices, {error}") from None
        usable = _usable_devices([*devices, *self.pocl_variants])
        self.devices = {_target_for(device): device for device in usable}
        self.version = ", ".join(str(device) for device in self.devices.values())
        self.runner = client.new_runner()
        toolbox.workers.callback(self.runner.stop)

    def expand(self, request: Target) -> list[Target]:
        """Return one target for each usable device on this machine."""
        return list(self.devices)

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        """Return the program's launches and the device's details, on which the code depends."""
        device = self.devices[target]
        return [
            sorted(program.launches),
            device.identity,
            device.variables,
            sorted(device.features),
        ]

    def target_of(self, artifact: Artifact) -> Target:
        """Return the target of the device here that matches an artifact from a bundle.

        If no device matches, return the target that is stored in the artifact.
        """
        for target, device in self.devices.items():
            has_identity = device.identity.items() <= artifact.requires.identity.items()
            if has_identity and device.variable_digests == artifact.requires.variables:
                return target
        return Target(artifact.target)

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        """Build a program with the target's driver, in a child process."""
        device = self.devices[target]
        if SOURCE_ONLY_FLAG in program.options.flags:
            raise NotTried("OpenCL promises -cl-kernel-arg-info for source builds only")
        variant = self.pocl_variants.get(device)
        seconds, remedy = self._time_limit(program)
        try:
            binary, kernels = client.compile_program(
                self.runner, device, program, seconds, variant
            )
        except ChildError as error:
            timed_out = error.status is None
            raise ToolError(f"{error}; {remedy}" if timed_out else str(error)) from None
        except RefusedError as error:
            raise CompileError(short_log(str(error))) from None
        if not binary:
            raise UnsupportedError("the driver gave no binary")
        return Compiled(
            target="host",
            format="ptx" if device.driver == "nvidia" else "native",
            code=binary,
            kernels=kernels,
            requires=Requirements(
                identity=device.identity, variables=device.variable_digests
            ),
            build_flags=program.options.flags,
            from_driver=True,
        )

    def _time_limit(self, program: SourceProgram) -> tuple[float, str]:
        """Return the seconds that a program may take, and what to say if it takes longer."""
        recorded = program.recorded_seconds
        if recorded is not None:
            seconds = round(_MOST_SLOWDOWN * recorded + _SPARE_SECONDS)
            if seconds < self.timeout:
                return seconds, (
                    f"the job compiled this program in {recorded:.1f} s. To wait longer, "
                    "run `clkernels record`, and give its folder to --recording"
                )
        return self.timeout, "raise tool.clkernels.timeout"


def _usable_devices(devices: Sequence[Device]) -> list[Device]:
    """Return the devices whose binaries are worth keeping. Raises MissingToolError if none is."""
    usable = []
    for device in devices:
        is_debugger = device.platform == "Oclgrind"
        if device.driver != "apple" and not is_debugger:
            usable.append(device)
    if usable:
        return usable
    if any(device.driver == "apple" for device in devices):
        raise MissingToolError("Apple's driver gives binaries that hold no compiled code")
    raise MissingToolError(f"no usable OpenCL device is here. {NO_DEVICE_REMEDY}")


def _pocl_variants(devices: Sequence[Device]) -> dict[Device, str]:
    """Find the additional kinds of CPU that PoCL should compile for, such as avx2.

    Return the device that PoCL shows for each kind, with the name that selects that kind.
    """
    has_x86_pocl = any(d.driver == "pocl" and "x86_64" in d.version for d in devices)
    if not has_x86_pocl or os.environ.get(client.POCL_VARIANT):
        return {}
    requested = os.environ.get("CLKERNELS_POCL_CPUS") or _DEFAULT_POCL_CPUS
    names = re.findall(r"\w+", requested)
    with ThreadPoolExecutor() as pool:
        listings = pool.map(client.list_devices, names)
    known_identities = [device.identity for device in devices]
    variants = {}
    for name, listing in zip(names, listings, strict=True):
        for device in listing:
            # If this machine or this build of PoCL lacks a kind, PoCL shows its usual device.
            if device.identity not in known_identities:
                variants[device] = name
    return variants


def _target_for(device: Device) -> Target:
    """Name the target for a device, from its driver and a short digest of its identity."""
    identity_digest = digest(encode(device.identity))
    return Target(f"host:{device.driver}-{identity_digest[:6]}")
