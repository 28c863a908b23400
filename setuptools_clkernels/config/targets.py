"""A target's name as a parsed value, and the names that are valid."""

from __future__ import annotations

from ..runtime.core.store.families import FAMILIES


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
        f"{name}(:({family.members}))?" if family.members else name
        for name, family in FAMILIES.items()
    )
    return f"^({'|'.join(families)})$"


def described() -> str:
    examples = (f"{name}:{f.example}" for name, f in FAMILIES.items() if f.example)
    return (
        f"one of {', '.join(FAMILIES)}, or one architecture such as {', '.join(examples)}"
    )
