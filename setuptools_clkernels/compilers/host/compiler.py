"""What each driver on the build machine makes, keyed by its exact identity."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.core.errors import NO_DEVICE_REMEDY
from ...runtime.core.opencl.devices import Device
from ...runtime.core.source.identity import digest
from ...runtime.core.store.entries import Artifact, Requirements, encode
from ...worker import client
from ..base import (
    Compiled,
    CompileError,
    Compiler,
    MissingToolError,
    NotTried,
    ToolError,
    UnsupportedError,
)
from ..clang.tool import short_log
from ..toolbox import Toolbox

_POCL_VARIANTS = ("sse2", "ssse3", "sse41", "avx", "avx_f16c", "avx_fma4", "avx2", "avx512")


class Host(Compiler):
    def __init__(self, toolbox: Toolbox) -> None:
        self.seconds = toolbox.project.settings.timeout
        try:
            devices = client.list_devices()
            self.variants = _pocl_variants(devices)
        except client.DriverError as error:
            raise MissingToolError(f"listing the OpenCL devices {error}") from None
        devices += self.variants
        # Apple says that its binaries do not last, and Oclgrind is a debugger.
        devices = [d for d in devices if d.platform not in ("Apple", "Oclgrind")]
        if not devices:
            raise MissingToolError(f"no usable OpenCL device is here. {NO_DEVICE_REMEDY}")
        self.devices = {_target(device): device for device in devices}
        self.version = ", ".join(map(str, self.devices.values()))

    def expand(self, request: Target) -> list[Target]:
        return list(self.devices)

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        device = self.devices[target]
        return [sorted(program.launches), device.identity, sorted(device.features)]

    def target_of(self, artifact: Artifact) -> Target:
        same = (
            t
            for t, d in self.devices.items()
            if d.identity.items() <= artifact.requires.identity.items()
        )
        return next(same, Target(artifact.target))

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        device = self.devices[target]
        if "-cl-kernel-arg-info" in program.options.flags:
            raise NotTried("OpenCL promises -cl-kernel-arg-info for source builds only")
        try:
            result = client.compile_program(
                device, program, self.seconds, self.variants.get(device)
            )
        except client.DriverError as error:
            remedy = "; raise tool.clkernels.timeout" if error.timed_out else ""
            raise ToolError(f"the driver {error}{remedy}") from None
        if result.log is not None:
            raise CompileError(short_log(result.log))
        if not result.binary:
            raise UnsupportedError("the driver gave no binary")
        return Compiled(
            "host",
            "ptx" if device.driver == "nvidia" else "native",
            result.binary,
            result.kernels,
            Requirements(identity=device.identity),
            program.options.flags,
            from_driver=True,
        )


def _pocl_variants(devices: Sequence[Device]) -> dict[Device, str]:
    """The other CPUs that PoCL can compile for here, each with the name that selects it.

    Asked for one that this machine or this build lacks, PoCL takes its usual one.
    """
    has_pocl = any(d.driver == "pocl" and "x86_64" in d.version for d in devices)
    if not has_pocl or os.environ.get(client.POCL_VARIANT):
        return {}
    with ThreadPoolExecutor() as pool:
        listings = zip(
            _POCL_VARIANTS, pool.map(client.list_devices, _POCL_VARIANTS), strict=True
        )
    known = [device.identity for device in devices]
    return {d: name for name, own in listings for d in own if d.identity not in known}


def _target(device: Device) -> Target:
    return Target(f"host:{device.driver}-{digest(encode(device.identity))[:6]}")
