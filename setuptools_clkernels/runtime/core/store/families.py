"""The one list of target families, and which devices can run the code of each."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..opencl.devices import Device
from .entries import Artifact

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
AMD_GENERICS = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": tuple(f"gfx101{n}" for n in range(4)),
    "gfx10-3-generic": tuple(f"gfx103{n}" for n in range(7)),
    "gfx11-generic": tuple(f"gfx11{series}{n}" for series in (0, 5) for n in range(4)),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}


class Family(NamedTuple):
    """Its compiler is the class `<Name>` of the package `compilers.<name>`."""

    misfit: Callable[[Artifact, Device], str | None]  # why a device cannot run the code
    architecture_of: Callable[[Device], str] = lambda _: ""  # as an artifact requires it
    members: str = ""  # a pattern for what may follow the colon in a target's name
    example: str = ""
    is_offline: bool = True  # it needs no device, so it is built by default


def numbers_in(text: str) -> list[int]:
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
        return "Apple's binaries do not last across releases"
    for field, found in device.identity.items():
        if (wanted := artifact.requires.identity.get(field)) != found:
            return f"was built for the {field} {wanted!r}, not {found!r}"
    return None


def _spirv(_artifact: Artifact, device: Device) -> str | None:
    # Never probe by trying: AMD's driver accepts SPIR-V and gives an empty program.
    # Before OpenCL 2.1 it takes an extension's function, which pyopencl never calls.
    platform = numbers_in(device.platform_version)[:2]
    if "SPIR-V_1." not in device.il_version or platform < [2, 1]:
        return "the driver takes no SPIR-V"
    # Release 6 aborts on it, and release 7 moves loads past stores.
    if device.driver == "pocl" and not device.is_gpu:
        return "PoCL fails on some valid SPIR-V"
    return _narrow_addresses(device)


def _nvidia(artifact: Artifact, device: Device) -> str | None:
    if reason := _other_gpu(device, "nvidia", "NVIDIA"):
        return reason
    built = list(divmod(numbers_in(artifact.requires.architecture)[0], 10))
    found = numbers_in(device.compute_capability)
    # PTX runs on every later GPU, a cubin only within its major version.
    if found < built or (artifact.format == "native" and found[0] != built[0]):
        return f"is for compute capability {_dotted(built)}, not {_dotted(found)}"
    cuda = numbers_in(device.platform_version.partition("CUDA")[2])[:2]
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
    if processor not in AMD_GENERICS.get(built, [built]):
        return f"is for {built}, not {processor}"
    # A driver's number does not tell its release. One that is too old for the code
    # refuses it with an error, and the loader goes on.
    return None


def _intel(artifact: Artifact, device: Device) -> str | None:
    if reason := _other_gpu(device, "intel", "Intel"):
        return reason
    if numbers_in(device.driver_version)[:2] < [23, 9]:
        return "needs a driver from 23.09 on, which says what GPU this is"
    built, found = artifact.requires.architecture, device.ip_version
    if built not in (found, _INTEL_RUNS_CODE_OF.get(found)):
        return f"is for IP version {built}, not {found or 'an unknown one'}"
    return None


FAMILIES = {
    "nvidia": Family(
        _nvidia,
        lambda device: f"sm_{device.compute_capability.replace('.', '') or 0}",
        r"ptx|sm_[0-9]{2,3}",
        "sm_90",
    ),
    "amd": Family(
        _amd,
        lambda device: device.name.partition(":")[0],
        r"gfx[0-9a-f]{3,4}|gfx[0-9]{1,2}(-[0-9])?-generic",
        "gfx1100",
    ),
    "intel": Family(_intel, lambda device: device.ip_version, r"[a-z][a-z0-9-]*", "tgllp"),
    "host": Family(_host, is_offline=False),
    "spirv": Family(_spirv),
}
