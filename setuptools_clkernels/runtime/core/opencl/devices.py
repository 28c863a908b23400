"""A plain description of an OpenCL device, and how to get one from pyopencl."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from . import c_api

if TYPE_CHECKING:
    import pyopencl as cl

# By platform name: PoCL and Rusticl report the vendor of the hardware under them.
_DRIVERS = {
    "NVIDIA CUDA": "nvidia",
    "AMD Accelerated Parallel Processing": "amd",
    "Intel": "intel",
    "Portable Computing Language": "pocl",
    "rusticl": "rusticl",
    "Apple": "apple",
}

# Features that a device has if the query is true, under the names of their macros.
_QUERIED_FEATURES = {
    "image_support": "__IMAGE_SUPPORT__",
    "endian_little": "__ENDIAN_LITTLE__",
    "double_fp_config": "cl_khr_fp64",
}
IP_VERSION_INTEL = 0x4250


class Device(NamedTuple):
    platform: str
    platform_version: str
    name: str
    version: str
    driver_version: str
    is_gpu: bool
    features: frozenset[str] = frozenset()  # extensions and feature macros
    address_bits: int = 64
    il_version: str = ""
    vector_width: int = 0  # tells apart CPUs that a hypervisor gives one name
    compute_capability: str = ""  # NVIDIA, such as "9.0"
    ip_version: str = ""  # Intel GPUs, such as "12.55.8"

    @property
    def driver(self) -> str:
        names = (v for k, v in _DRIVERS.items() if self.platform.startswith(k))
        return next(names, "other")

    @property
    def caches_itself(self) -> bool:
        """Whether the driver keeps its own builds, so that we need not ask for a binary.

        For one, PoCL would compile every kernel.
        """
        return self.driver in ("pocl", "nvidia")

    @property
    def identity(self) -> dict[str, str]:
        """All that must be equal for one device to trust another's binary."""
        identity = {
            "platform": self.platform,
            "platform version": self.platform_version,
            "device version": self.version,
            "driver version": self.driver_version,
            "address bits": str(self.address_bits),
            "system": sys.platform,
        }
        # PoCL's version names the variant of CPU that it compiles for, whatever the model.
        if self.driver != "pocl" or self.is_gpu:
            identity |= {"device": self.name, "vector width": str(self.vector_width)}
        return identity

    @property
    def opencl_version(self) -> int:
        """The value of `__OPENCL_VERSION__`."""
        digits = self.version.removeprefix("OpenCL ")[:3].replace(".", "")
        return int(digits) * 10 if digits.isdecimal() else 0

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "features": sorted(self.features)}

    def __str__(self) -> str:
        return f"{self.name} ({self.platform} {self.driver_version})"


@lru_cache(maxsize=64)
def describe(device: "cl.Device") -> Device:
    import pyopencl as cl

    def ask(query: str) -> Any:
        try:
            return getattr(device, query)
        except (cl.Error, AttributeError):
            return None  # this device or this pyopencl is older than the query

    features = set(device.extensions.split())
    features.update(name for query, name in _QUERIED_FEATURES.items() if ask(query))
    features.update(feature.name for feature in ask("opencl_c_features") or ())
    if device.profile == "EMBEDDED_PROFILE":
        features.add("__EMBEDDED_PROFILE__")
    capability = ip_version = ""
    if "cl_nv_device_attribute_query" in features:
        major, minor = (ask(f"compute_capability_{n}_nv") for n in ("major", "minor"))
        capability = f"{major}.{minor}"
    is_gpu = bool(device.type & cl.device_type.GPU)
    if is_gpu and "cl_intel_device_attribute_query" in features:
        # pyopencl lacks this query. A saved profile has its answer.
        packed = ask("ip_version_intel")
        packed = packed or c_api.device_uint(device.int_ptr, IP_VERSION_INTEL)
        ip_version = decode_ip_version(packed)
    return Device(
        platform=device.platform.name,
        platform_version=device.platform.version,
        name=device.name.strip(),
        version=device.version,
        driver_version=device.driver_version,
        is_gpu=is_gpu,
        features=frozenset(features),
        address_bits=device.address_bits,
        il_version=ask("il_version") or "",
        vector_width=ask("native_vector_width_float") or 0,
        compute_capability=capability,
        ip_version=ip_version,
    )


def decode_ip_version(value: int) -> str:
    return f"{value >> 22}.{value >> 14 & 0xFF}.{value & 0x3F}" if value else ""
