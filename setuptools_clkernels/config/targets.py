"""The registry of targets, and a target's name as a parsed value."""

from __future__ import annotations

from typing import NamedTuple


class Family(NamedTuple):
    """Its compiler is the class `<Name>` of the package `compilers.<name>`."""

    architectures: str = ""  # a pattern for what may follow the colon
    example: str = ""
    is_offline: bool = True  # it needs no device, so it is built by default


# Here and not among the compilers, so that settings are checked without importing those.
REGISTRY = {
    "spirv": Family(),
    "host": Family(is_offline=False),
    "nvidia": Family(r"ptx|sm_[0-9]{2,3}", "sm_90"),
    "amd": Family(r"gfx[0-9a-f]{3,4}|gfx[0-9]{1,2}(-[0-9])?-generic", "gfx1100"),
    "intel": Family(r"[a-z][a-z0-9-]*", "tgllp"),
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
    """A regular expression for every valid name."""
    families = (
        f"{name}(:({family.architectures}))?" if family.architectures else name
        for name, family in REGISTRY.items()
    )
    return f"^({'|'.join(families)})$"


def described() -> str:
    examples = (f"{name}:{f.example}" for name, f in REGISTRY.items() if f.example)
    return (
        f"one of {', '.join(REGISTRY)}, or one architecture such as {', '.join(examples)}"
    )
