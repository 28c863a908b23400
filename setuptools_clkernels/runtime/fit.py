"""Decides whether an artifact fits a device.

Each function named `mismatch` returns the reason why it does not, or None if it does.
"""

import re
import sys
from collections.abc import Sequence

from .device import Device
from .store import Artifact, Requirements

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

# The release of Intel's GPU driver on which SPIR-V was compared with source.
_INTEL_GAINS_FROM_SPIRV = [26, 27]


def mismatch(artifact: Artifact, device: Device) -> str | None:
    """Say why `device` cannot use `artifact` in place of a source build."""
    return hardware_mismatch(artifact, device) or _program_mismatch(
        artifact.requires, device
    )


def hardware_mismatch(artifact: Artifact, device: Device) -> str | None:
    """Say why `device` can run no code of this target and format, whatever the program."""
    rule = RULES.get(family_of(artifact))
    if rule is None:
        return "has a target that this release does not know"
    return rule(artifact, device)


def family_of(artifact: Artifact) -> str:
    """Return the key in RULES for an artifact. One rule covers all SPIR-V."""
    return "spirv" if artifact.format == "spirv" else artifact.vendor


def why_spirv_is_no_gain(device: Device) -> str | None:
    """Say why source is the better choice on a device that takes SPIR-V.

    Most drivers save little time with SPIR-V, and some then make much slower code.
    """
    is_intel_gpu = device.driver == "intel" and device.is_gpu
    release = _numbers_in(device.driver_version)[:2]
    # The Windows driver numbers its releases differently, and was not measured.
    if is_intel_gpu and sys.platform == "linux" and release >= _INTEL_GAINS_FROM_SPIRV:
        return None
    return (
        "SPIR-V is not known to be better than source on this driver; "
        "name it in CLKERNELS_FORMATS to use it anyway"
    )


def preference(artifact: Artifact) -> tuple[bool, bool, bool, list[int]]:
    """Return the sort key that puts the best of several fitting artifacts first."""
    architecture = artifact.requires.architecture
    needs_compiling = artifact.format != "native"
    is_from_elsewhere = artifact.vendor != "host"
    is_generic = architecture in _AMD_GENERICS
    newest_first = [-number for number in _numbers_in(architecture)]
    return needs_compiling, is_from_elsewhere, is_generic, newest_first


def _program_mismatch(requires: Requirements, device: Device) -> str | None:
    """Say what this particular program needs of a device, and does not get."""
    if differing := requires.variables.items() ^ device.variable_digests.items():
        name, _ = min(differing)
        return f"{name} is set differently than when this code was compiled"
    for feature, is_wanted in requires.features.items():
        if (feature in device.features) != is_wanted:
            return f"needs a device {'with' if is_wanted else 'without'} {feature}"
    versions = requires.opencl_versions
    if versions and device.opencl_version not in versions:
        return f"was not built for __OPENCL_VERSION__ {device.opencl_version}"
    release = f"{device.driver} {device.driver_version}"
    if requires.drivers and not release.startswith(tuple(requires.drivers)):
        known = ", ".join(requires.drivers)
        return f"tests a macro that is known for these drivers only: {known}"
    return requires.not_for.get(device.driver)


def _host_mismatch(artifact: Artifact, device: Device) -> str | None:
    if device.driver == "apple":
        return "Apple's binaries hold no compiled code"
    for field, actual in device.identity.items():
        if (wanted := artifact.requires.identity.get(field)) != actual:
            return f"was built for the {field} {wanted!r}, not {actual!r}"
    return None


def _spirv_mismatch(_artifact: Artifact, device: Device) -> str | None:
    # Never find out by trying: AMD's driver accepts SPIR-V and gives an empty program.
    # Before OpenCL 2.1, SPIR-V needs an extension's function, which pyopencl never calls.
    platform = _numbers_in(device.platform_version)[:2]
    if "SPIR-V_1." not in device.il_version or platform < [2, 1]:
        return "the driver takes no SPIR-V"
    # PoCL 6 aborts on it, and PoCL 7 moves loads past stores.
    if device.driver == "pocl" and not device.is_gpu:
        return "PoCL fails on some valid SPIR-V"
    return _address_mismatch(device)


def _nvidia_mismatch(artifact: Artifact, device: Device) -> str | None:
    if reason := _vendor_mismatch(device, "nvidia", "NVIDIA"):
        return reason
    (number,) = _numbers_in(artifact.requires.architecture)
    built = list(divmod(number, 10))
    actual = _numbers_in(device.compute_capability)
    # PTX runs on every later GPU, and a cubin only within its major version.
    if actual < built or (artifact.format == "native" and actual[0] != built[0]):
        return f"is for compute capability {_dotted(built)}, not {_dotted(actual)}"
    cuda = _numbers_in(device.platform_version.partition("CUDA")[2])[:2]
    if cuda < list(artifact.requires.min_cuda):
        return f"needs a driver for CUDA {_dotted(artifact.requires.min_cuda)} or later"
    return None


def _amd_mismatch(artifact: Artifact, device: Device) -> str | None:
    if reason := _vendor_mismatch(device, "amd", "AMD"):
        return reason
    if "LC" not in device.driver_version:
        return "the driver compiles through HSAIL, and takes no code objects"
    # The code suits any setting of xnack and sramecc, which follow the colon.
    processor = device.name.partition(":")[0]
    built = artifact.requires.architecture
    if processor not in _AMD_GENERICS.get(built, [built]):
        return f"is for {built}, not {processor}"
    # The driver's version number does not tell its release. A driver that is too old for
    # the code refuses it with an error, and the loader tries the next candidate.
    return None


def _intel_mismatch(artifact: Artifact, device: Device) -> str | None:
    if reason := _vendor_mismatch(device, "intel", "Intel"):
        return reason
    if _numbers_in(device.driver_version)[:2] < [23, 9]:
        return "needs a driver from 23.09 on, which says what GPU this is"
    built = artifact.requires.architecture
    actual = device.ip_version
    if built not in (actual, _INTEL_RUNS_CODE_OF.get(actual)):
        return f"is for IP version {built}, not {actual or 'an unknown one'}"
    return None


def _vendor_mismatch(device: Device, driver: str, vendor: str) -> str | None:
    if device.driver != driver or not device.is_gpu:
        return f"needs a GPU under {vendor}'s own driver"
    return _address_mismatch(device)


def _address_mismatch(device: Device) -> str | None:
    return None if device.address_bits == 64 else "needs 64-bit addresses"


def _numbers_in(text: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", text)))


def _dotted(numbers: Sequence[int]) -> str:
    return ".".join(map(str, numbers))


RULES = {
    "nvidia": _nvidia_mismatch,
    "amd": _amd_mismatch,
    "intel": _intel_mismatch,
    "host": _host_mismatch,
    "spirv": _spirv_mismatch,
}
