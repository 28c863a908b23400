"""Describes an OpenCL device as plain data."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import sys
from typing import Any, NamedTuple

from .digests import text_digest
from .variables import Variables

# By how the platform's name starts. The vendor would not do: PoCL and Rusticl report that
# of the hardware under them.
_DRIVERS = {
    "NVIDIA CUDA": "nvidia",
    "AMD Accelerated Parallel Processing": "amd",
    "Intel": "intel",
    "Portable Computing Language": "pocl",
    "rusticl": "rusticl",
    "Apple": "apple",
}


class Device(NamedTuple):
    """All that decides which code a device can use."""

    platform: str
    platform_version: str
    name: str
    version: str
    driver_version: str
    is_gpu: bool
    features: frozenset[str] = frozenset()  # extensions and feature macros
    address_bits: int = 64
    il_version: str = ""
    vector_width: int = 0  # tells apart CPUs to which a hypervisor gives one name
    compute_capability: str = ""  # of an NVIDIA GPU, such as "9.0"
    ip_version: str = ""  # of an Intel GPU, such as "12.55.8"
    variables: Variables = ()  # the user's settings for its driver

    @property
    def driver(self) -> str:
        """Our short name for the driver, such as "pocl", or "other"."""
        for start, name in _DRIVERS.items():
            if self.platform.startswith(start):
                return name
        return "other"

    @property
    def has_its_own_cache(self) -> bool:
        """Whether the driver caches its builds, so that we need not.

        Asking PoCL for a binary to cache would also make it compile every kernel.
        """
        return self.driver in ("pocl", "nvidia")

    @property
    def identity(self) -> dict[str, str]:
        """What two devices must share, besides their variables, to use the same binary."""
        identity = {
            "platform": self.platform,
            "platform version": self.platform_version,
            "device version": self.version,
            "driver version": self.driver_version,
            "address bits": str(self.address_bits),
            "system": sys.platform,
        }
        # PoCL's device version names the kind of CPU that it compiles for, whatever the model.
        if self.driver != "pocl" or self.is_gpu:
            identity["device"] = self.name
            identity["vector width"] = str(self.vector_width)
        return identity

    @property
    def variable_digests(self) -> dict[str, str]:
        """The variables with their values hashed for an artifact, since one may be a path."""
        return {name: text_digest(value) for name, value in self.variables}

    @property
    def opencl_version(self) -> int:
        """The value of `__OPENCL_VERSION__`, such as 300."""
        digits = self.version.removeprefix("OpenCL ")[:3].replace(".", "")
        return int(digits) * 10 if digits.isdecimal() else 0

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "features": sorted(self.features)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Device":
        variables = tuple(map(tuple, fields["variables"]))
        features = frozenset(fields["features"])
        return cls(**{**fields, "features": features, "variables": variables})

    def __str__(self) -> str:
        return f"{self.name} ({self.platform} {self.driver_version})"
