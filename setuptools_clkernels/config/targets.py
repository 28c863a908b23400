"""Lists the families of targets, parses a target's name, and fits targets to a device."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from ..runtime.device import Device
from ..runtime.fit import hardware_mismatch
from ..runtime.store import Artifact, Requirements


class Family(NamedTuple):
    """A family of targets. Its compiler is the class `<Name>` of `compilers.<name>`."""

    architecture_of: Callable[[Device], str] = lambda _: ""  # as an artifact requires it
    members: str = ""  # a pattern for what may follow the colon in a target's name
    example: str = ""
    is_offline: bool = True  # it needs no device, so it is built by default


# The loader's RULES say which devices can run the code of each.
FAMILIES = {
    "nvidia": Family(
        lambda device: f"sm_{device.compute_capability.replace('.', '') or 0}",
        r"ptx|sm_[0-9]{2,3}",
        "sm_90",
    ),
    "amd": Family(
        lambda device: device.name.partition(":")[0],
        r"gfx[0-9a-f]{3,4}|gfx[0-9]{1,2}(-[0-9])?-generic",
        "gfx1100",
    ),
    "intel": Family(lambda device: device.ip_version, r"[a-z][a-z0-9-]*", "tgllp"),
    "host": Family(is_offline=False),
    "spirv": Family(),
}


class Target(str):
    """A family such as `nvidia`, or one architecture of it such as `nvidia:sm_90`."""

    vendor: str
    architecture: str

    def __new__(cls, name: str) -> Target:
        target = super().__new__(cls, name)
        target.vendor, _, target.architecture = name.partition(":")
        return target

    def at(self, architecture: str) -> Target:
        return Target(f"{self.vendor}:{architecture}")

    def covers(self, other: Target) -> bool:
        return self in (other, other.vendor)


def pattern() -> str:
    """Return a regular expression for every valid name."""
    families = (
        f"{name}(:({family.members}))?" if family.members else name
        for name, family in FAMILIES.items()
    )
    return f"^({'|'.join(families)})$"


def described() -> str:
    examples = (f"{name}:{f.example}" for name, f in FAMILIES.items() if f.example)
    return (
        f"one of {', '.join(FAMILIES)}, or one architecture such as {', '.join(examples)}"
    )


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
        if not hardware_mismatch(artifact, device):
            targets.append(target)
    return targets
