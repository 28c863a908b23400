"""Describes an OpenCL device as plain data, and says which artifacts it can run."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from .source import text_digest
from .store import Artifact, Requirements

# By platform name: PoCL and Rusticl report the vendor of the hardware under them.
_DRIVERS = {
    "NVIDIA CUDA": "nvidia",
    "AMD Accelerated Parallel Processing": "amd",
    "Intel": "intel",
    "Portable Computing Language": "pocl",
    "rusticl": "rusticl",
    "Apple": "apple",
}

# How the names of each driver's environment variables start. Any of them may change what
# a build means, unseen by pyopencl. Rusticl's show in its devices' descriptions.
_VARIABLES = {
    "pocl": ("POCL_",),
    "nvidia": ("NVCL_",),  # some of them name a step of the compiler
    "intel": (
        *("CL_CONFIG_", "OPENCL_PROGRAM_", "OCLBACKEND_", "DISABLE_INFER_AS"),
        # NEOReadDebugKeys changes nothing by itself. The last two are among its keys.
        *("IGC_", "NEO_", "INJECTAPIBUILD", "INJECTINTERNALBUILD"),
    ),
    "amd": ("AMD_OCL_", "AMD_COMGR_", "GPU_ENABLE_WAVE32_MODE", "GPU_ENABLE_WGP_MODE"),
}
# These change no code, or show in the device's description.
_HARMLESS = (
    *("POCL_CACHE_DIR", "POCL_KERNEL_CACHE", "POCL_BINARY_SPECIALIZE_WG", "POCL_DEBUG"),
    *("POCL_DEVICES", "POCL_KERNELLIB_NAME", "POCL_AFFINITY", "POCL_MEMORY_LIMIT"),
    *("POCL_MAX_PTHREAD_COUNT", "POCL_PTHREAD_MIN_THREADS", "POCL_MAX_COMPUTE_UNITS"),
    *("POCL_CPU_MAX_CU_COUNT", "POCL_CPU_MIN_CU_COUNT", "POCL_TRACING"),
    *("CL_CONFIG_TBB_", "CL_CONFIG_CPU_TBB_", "CL_CONFIG_CPU_FORCE_GLOBAL_MEM_SIZE"),
    *("CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE", "NEO_CACHE_"),
    *("AMD_OCL_WAIT_COMMAND", "AMD_COMGR_CACHE"),
)

# Intel IP versions whose driver also runs the code of another.
_INTEL_RUNS_CODE_OF = {
    "12.56.5": "12.55.8",
    "12.57.0": "12.55.8",
    "12.71.4": "12.70.4",
    "20.2.0": "20.1.0",
    "20.4.4": "20.1.0",
    "30.1.0": "30.0.4",
    "30.3.1": "30.0.4",
    "30.4.4": "30.0.4",
    "30.5.4": "30.0.4",
}
# The processors that each of AMD's generic targets covers. The driver's own test is wider.
_AMD_GENERICS = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": tuple(f"gfx101{n}" for n in range(4)),
    "gfx10-3-generic": tuple(f"gfx103{n}" for n in range(7)),
    "gfx11-generic": tuple(f"gfx11{series}{n}" for series in (0, 5) for n in range(4)),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}

Variables = tuple[tuple[str, str], ...]  # names and values, sorted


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
    variables: Variables = ()

    @property
    def driver(self) -> str:
        names = (v for k, v in _DRIVERS.items() if self.platform.startswith(k))
        return next(names, "other")

    @property
    def caches_itself(self) -> bool:
        """Tell whether the driver keeps its own builds, so that we need not.

        Asking PoCL for a binary to keep would also make it compile every kernel.
        """
        return self.driver in ("pocl", "nvidia")

    @property
    def identity(self) -> dict[str, str]:
        """Give all, besides its variables, that a device must share to use its binary."""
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
    def variable_digests(self) -> dict[str, str]:
        """Give the variables as an artifact holds them. A value may be a private path."""
        return {name: text_digest(value) for name, value in self.variables}

    @property
    def opencl_version(self) -> int:
        """Give the value of `__OPENCL_VERSION__`."""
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


def variables_of(driver: str) -> Variables:
    """Return the variables by which this process has changed the builds of `driver`."""
    if not (prefixes := _VARIABLES.get(driver)):
        return ()
    # Windows gives every name in capitals.
    names = [name for name in os.environ if name.upper().startswith(prefixes)]
    changing = (name for name in sorted(names) if not name.startswith(_HARMLESS))
    return tuple((name, os.environ[name]) for name in changing)


def misfit(artifact: Artifact, device: Device) -> str | None:
    """Say why `device` cannot use `artifact` in place of a source build."""
    if unknown := unknown_part(artifact):
        return f"has {unknown}, which this release does not know"
    return hardware_misfit(artifact, device) or _unmet(artifact.requires, device)


def hardware_misfit(artifact: Artifact, device: Device) -> str | None:
    """Say why `device` can run no code of this artifact's target and format."""
    return RULES[_family(artifact)](artifact, device)


def unknown_part(artifact: Artifact) -> str | None:
    """Name what a later release put into an artifact, without which it cannot be placed."""
    if artifact.requires.unknown:
        return f"the requirement {artifact.requires.unknown[0]!r}"
    if artifact.format not in ("native", "ptx", "spirv"):
        return f"the format {artifact.format!r}"
    return None if _family(artifact) in RULES else f"the target {artifact.target!r}"


def preference(artifact: Artifact) -> tuple[bool, bool, bool, list[int]]:
    """Order artifacts that fit: machine code, the driver's own, then the nearest architecture."""
    built = artifact.requires.architecture
    newest_first = [-number for number in _numbers_in(built)]
    is_portable = artifact.format != "native"
    return is_portable, artifact.vendor != "host", built in _AMD_GENERICS, newest_first


def _family(artifact: Artifact) -> str:
    # A target that makes SPIR-V needs no rule of its own.
    return "spirv" if artifact.format == "spirv" else artifact.vendor


def _unmet(requires: Requirements, device: Device) -> str | None:
    """Say what the program, whatever its target, needs and the device lacks."""
    variables = device.variable_digests
    if differing := requires.variables.items() ^ variables.items():
        name, _ = min(differing)
        return (
            f"{name} changes what a source build means, and is not as it was at the build"
        )
    for feature, wanted in requires.features.items():
        if (feature in device.features) != wanted:
            return f"needs a device {'with' if wanted else 'without'} {feature}"
    versions = requires.opencl_versions
    if versions and device.opencl_version not in versions:
        return f"was not built for __OPENCL_VERSION__ {device.opencl_version}"
    release = f"{device.driver} {device.driver_version}"
    if requires.drivers and not release.startswith(tuple(requires.drivers)):
        known = ", ".join(requires.drivers)
        return f"tests a macro that is known for these drivers only: {known}"
    return requires.not_for.get(device.driver)


def _numbers_in(text: str) -> list[int]:
    digits = "".join(character if character.isdecimal() else " " for character in text)
    return [int(number) for number in digits.split()]


def _dotted(numbers: Sequence[int]) -> str:
    return ".".join(map(str, numbers))


def _other_gpu(device: Device, driver: str, vendor: str) -> str | None:
    if device.driver != driver or not device.is_gpu:
        return f"needs a GPU under {vendor}'s own driver"
    return _narrow_addresses(device)


def _narrow_addresses(device: Device) -> str | None:
    return None if device.address_bits == 64 else "needs 64-bit addresses"


def _host(artifact: Artifact, device: Device) -> str | None:
    if device.driver == "apple":
        return "Apple's binaries hold no compiled code"
    for field, actual in device.identity.items():
        if (wanted := artifact.requires.identity.get(field)) != actual:
            return f"was built for the {field} {wanted!r}, not {actual!r}"
    return None


def _spirv(_artifact: Artifact, device: Device) -> str | None:
    # Never probe by trying: AMD's driver accepts SPIR-V and gives an empty program.
    # Before OpenCL 2.1 it takes an extension's function, which pyopencl never calls.
    platform = _numbers_in(device.platform_version)[:2]
    if "SPIR-V_1." not in device.il_version or platform < [2, 1]:
        return "the driver takes no SPIR-V"
    # Release 6 aborts on it, and release 7 moves loads past stores.
    if device.driver == "pocl" and not device.is_gpu:
        return "PoCL fails on some valid SPIR-V"
    return _narrow_addresses(device)


def _nvidia(artifact: Artifact, device: Device) -> str | None:
    if reason := _other_gpu(device, "nvidia", "NVIDIA"):
        return reason
    built = list(divmod(_numbers_in(artifact.requires.architecture)[0], 10))
    actual = _numbers_in(device.compute_capability)
    # PTX runs on every later GPU, a cubin only within its major version.
    if actual < built or (artifact.format == "native" and actual[0] != built[0]):
        return f"is for compute capability {_dotted(built)}, not {_dotted(actual)}"
    cuda = _numbers_in(device.platform_version.partition("CUDA")[2])[:2]
    if cuda < list(artifact.requires.min_cuda):
        return f"needs a driver for CUDA {_dotted(artifact.requires.min_cuda)} or later"
    return None


def _amd(artifact: Artifact, device: Device) -> str | None:
    if reason := _other_gpu(device, "amd", "AMD"):
        return reason
    if "LC" not in device.driver_version:
        return "the driver compiles through HSAIL, and takes no code objects"
    # Built with xnack and sramecc as "any", which fits each suffix of the name.
    processor, built = device.name.partition(":")[0], artifact.requires.architecture
    if processor not in _AMD_GENERICS.get(built, [built]):
        return f"is for {built}, not {processor}"
    # A driver's number does not tell its release. One that is too old for the code
    # refuses it with an error, and the loader goes on.
    return None


def _intel(artifact: Artifact, device: Device) -> str | None:
    if reason := _other_gpu(device, "intel", "Intel"):
        return reason
    if _numbers_in(device.driver_version)[:2] < [23, 9]:
        return "needs a driver from 23.09 on, which says what GPU this is"
    built, actual = artifact.requires.architecture, device.ip_version
    if built not in (actual, _INTEL_RUNS_CODE_OF.get(actual)):
        return f"is for IP version {built}, not {actual or 'an unknown one'}"
    return None


# For each family of targets, the function that says why a device cannot run its code.
RULES = {"nvidia": _nvidia, "amd": _amd, "intel": _intel, "host": _host, "spirv": _spirv}
