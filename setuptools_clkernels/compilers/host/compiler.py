"""Keeps what each driver on the build machine makes, keyed by its exact identity."""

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

_DEFAULT_POCL_CPUS = "avx2,avx512"  # each more kind takes as long as the first


class Host(Compiler):
    def __init__(self, toolbox: Toolbox) -> None:
        self.seconds = toolbox.project.settings.timeout
        try:
            devices = client.list_devices()
            self.variants = _pocl_variants(devices)
        except ChildError as error:
            raise MissingToolError(f"while it listed its devices, {error}") from None
        devices += self.variants
        has_apple = any(device.driver == "apple" for device in devices)
        # Oclgrind is a debugger.
        devices = [d for d in devices if d.driver != "apple" and d.platform != "Oclgrind"]
        if not devices and has_apple:
            raise MissingToolError(
                "Apple's driver gives binaries that hold no compiled code"
            )
        if not devices:
            raise MissingToolError(f"no usable OpenCL device is here. {NO_DEVICE_REMEDY}")
        self.devices = {_target(device): device for device in devices}
        self.version = ", ".join(map(str, self.devices.values()))

    def expand(self, request: Target) -> list[Target]:
        return list(self.devices)

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        device = self.devices[target]
        return [
            sorted(program.launches),
            device.identity,
            device.variables,
            sorted(device.features),
        ]

    def target_of(self, artifact: Artifact) -> Target:
        same = (
            t
            for t, d in self.devices.items()
            if d.identity.items() <= artifact.requires.identity.items()
            and d.variable_digests == artifact.requires.variables
        )
        return next(same, Target(artifact.target))

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        device = self.devices[target]
        if SOURCE_ONLY_FLAG in program.options.flags:
            raise NotTried("OpenCL promises -cl-kernel-arg-info for source builds only")
        try:
            binary, kernels = client.compile_program(
                device, program, self.seconds, self.variants.get(device)
            )
        except ChildError as error:
            remedy = "; raise tool.clkernels.timeout" if error.status is None else ""
            raise ToolError(f"{error}{remedy}") from None
        except RefusedError as error:
            raise CompileError(short_log(str(error))) from None
        if not binary:
            raise UnsupportedError("the driver gave no binary")
        return Compiled(
            "host",
            "ptx" if device.driver == "nvidia" else "native",
            binary,
            kernels,
            Requirements(identity=device.identity, variables=device.variable_digests),
            program.options.flags,
            from_driver=True,
        )


def _pocl_variants(devices: Sequence[Device]) -> dict[Device, str]:
    """Find the other kinds of CPU that PoCL is to compile for, with the names that select them.

    Asked for one that this machine or this build lacks, PoCL takes its usual one.
    """
    has_pocl = any(d.driver == "pocl" and "x86_64" in d.version for d in devices)
    if not has_pocl or os.environ.get(client.POCL_VARIANT):
        return {}
    names = re.findall(r"\w+", os.environ.get("CLKERNELS_POCL_CPUS") or _DEFAULT_POCL_CPUS)
    with ThreadPoolExecutor() as pool:
        listings = zip(names, pool.map(client.list_devices, names), strict=True)
    known = [device.identity for device in devices]
    return {d: name for name, listed in listings for d in listed if d.identity not in known}


def _target(device: Device) -> Target:
    return Target(f"host:{device.driver}-{digest(encode(device.identity))[:6]}")
