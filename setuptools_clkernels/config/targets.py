"""Defines the targets that we compile for, and finds the targets that fit a device."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from ..runtime.device import Device
from ..runtime.fit import hardware_mismatch
from ..runtime.store import Artifact, Requirements


def _no_architecture(_device: Device) -> str:
    return ""


def _nvidia_architecture(device: Device) -> str:
    digits = device.compute_capability.replace(".", "")
    return f"sm_{digits or 0}"


def _amd_architecture(device: Device) -> str:
    # A device's name may end with its features, as in gfx90a:xnack-.
    return device.name.partition(":")[0]


def _intel_architecture(device: Device) -> str:
    return device.ip_version


class Family(NamedTuple):
    """A group of targets that share one compiler, such as all `nvidia` targets.

    The compiler of the family `acme` is the class `Acme` in `compilers.acme`.
    """

    # Returns a device's architecture, in the form that `Requirements.architecture` has.
    architecture_of: Callable[[Device], str] = _no_architecture
    # A regular expression for the part of a target's name after the colon.
    members: str = ""
    example: str = ""  # one such part, for error messages
    is_offline: bool = True  # compiling needs no device, so the family is built by default


# `RULES` in the loader decides which devices can run the code of each family.
FAMILIES = {
    "nvidia": Family(
        architecture_of=_nvidia_architecture,
        members=r"ptx|sm_[0-9]{2,3}",
        example="sm_90",
    ),
    "amd": Family(
        architecture_of=_amd_architecture,
        members=r"gfx[0-9a-f]{3,4}|gfx[0-9]{1,2}(-[0-9])?-generic",
        example="gfx1100",
    ),
    "intel": Family(
        architecture_of=_intel_architecture,
        members=r"[a-z][a-z0-9-]*",
        example="tgllp",
    ),
    "host": Family(is_offline=False),
    "spirv": Family(),
}


class Target(str):
    """A target's name: a family such as `nvidia`, or one architecture, as in `nvidia:sm_90`."""

    vendor: str  # the name of the family
    architecture: str  # empty for a whole family

    def __new__(cls, name: str) -> Target:
        target = super().__new__(cls, name)
        target.vendor, _, target.architecture = name.partition(":")
        return target

    def at(self, architecture: str) -> Target:
        """Return the target for `architecture` in this target's family."""
        return Target(f"{self.vendor}:{architecture}")

    def covers(self, other: Target) -> bool:
        """Tell whether this target equals `other`, or is the whole family of `other`."""
        return self in (other, other.vendor)


def name_pattern() -> str:
    """Return a regular expression that matches every valid target name."""
    choices = []
    for name, family in FAMILIES.items():
        if family.members:
            choices.append(f"{name}(:({family.members}))?")
        else:
            choices.append(name)
    return f"^({'|'.join(choices)})$"


def describe_names() -> str:
    """Describe the valid target names in words, for error messages."""
    families = ", ".join(FAMILIES)
    examples = ", ".join(
        f"{name}:{family.example}" for name, family in FAMILIES.items() if family.example
    )
    return f"one of {families}, or one architecture such as {examples}"


def fitting_targets(device: Device) -> list[Target]:
    """List the targets whose code this device can run, the best first."""
    targets = []
    for name, family in FAMILIES.items():
        target = Target(name)
        architecture = family.architecture_of(device)
        if architecture and re.fullmatch(family.members, architecture):
            target = target.at(architecture)
        # The loader's rules judge artifacts, so describe an empty artifact for this target.
        artifact = Artifact(
            target=target,
            format="spirv" if name == "spirv" else "native",
            digest="",
            size=0,
            kernels=(),
            requires=Requirements(architecture=architecture, identity=device.identity),
        )
        if not hardware_mismatch(artifact, device):
            targets.append(target)
    return targets
