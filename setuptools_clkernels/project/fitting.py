"""Which targets serve a device."""

from __future__ import annotations

import re

from ..config.targets import Target
from ..runtime.core.opencl.devices import Device
from ..runtime.core.store.entries import Artifact, Requirements
from ..runtime.core.store.families import FAMILIES
from ..runtime.core.store.selection import select


def fitting_targets(device: Device) -> list[Target]:
    """The targets that an author would build for this device, best first."""
    artifacts = []
    for name, family in FAMILIES.items():
        architecture = family.architecture_of(device)
        is_member = architecture and re.fullmatch(family.members, architecture)
        target = f"{name}:{architecture}" if is_member else name
        needs = Requirements(architecture=architecture, identity=device.identity)
        kind = "spirv" if name == "spirv" else "native"
        artifacts.append(Artifact(target, kind, "", 0, (), needs))
    fitting = [Target(artifact.target) for artifact in select(artifacts, device).fitting]
    return sorted(fitting, key=lambda target: list(FAMILIES).index(target.vendor))
