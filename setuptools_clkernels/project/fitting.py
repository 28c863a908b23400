"""Which targets serve a device."""

from __future__ import annotations

import re

from ..config.targets import FAMILIES, Target
from ..runtime.device import Device, hardware_misfit
from ..runtime.store import Artifact, Requirements


def fitting_targets(device: Device) -> list[Target]:
    """List the targets that an author would build for this device, best first."""
    targets = []
    for name, family in FAMILIES.items():
        architecture = family.architecture_of(device)
        is_member = architecture and re.fullmatch(family.members, architecture)
        target = Target(f"{name}:{architecture}" if is_member else name)
        needs = Requirements(architecture=architecture, identity=device.identity)
        artifact = Artifact(
            target, "spirv" if name == "spirv" else "native", "", 0, (), needs
        )
        if not hardware_misfit(artifact, device):
            targets.append(target)
    return targets
