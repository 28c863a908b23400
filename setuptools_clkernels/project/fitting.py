"""Which targets serve a device."""

from __future__ import annotations

from ..config.targets import Target
from ..runtime.opencl.devices import Device
from ..runtime.store.entries import Artifact, Requirements
from ..runtime.store.selection import select


def fitting_targets(device: Device) -> list[Target]:
    """The targets that an author would build for this device, best first."""
    sm = f"sm_{device.compute_capability.replace('.', '') or 0}"
    gfx = device.name.partition(":")[0]
    wishes = [
        (f"nvidia:{sm}", "native", Requirements(architecture=sm)),
        (f"amd:{gfx}", "native", Requirements(architecture=gfx)),
        ("intel", "native", Requirements(architecture=device.ip_version)),
        ("host", "native", Requirements(identity=device.identity)),
        ("spirv", "spirv", Requirements()),
    ]
    artifacts = [Artifact(name, kind, "", 0, (), needs) for name, kind, needs in wishes]
    return [Target(artifact.target) for artifact in select(artifacts, device).fitting]
