"""Chooses among artifacts: a pure function of the index and a device's description."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from ..errors import ClKernelsError
from ..opencl.devices import Device
from .entries import Artifact, Requirements
from .lookup import Match

FORMATS = ("native", "ptx", "cache", "spirv", "source")  # best first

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
_AMD_FAMILIES = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": tuple(f"gfx101{n}" for n in range(4)),
    "gfx10-3-generic": tuple(f"gfx103{n}" for n in range(7)),
    "gfx11-generic": tuple(f"gfx11{series}{n}" for series in (0, 5) for n in range(4)),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}
_ROCM_6_4 = 3649  # the first number of its driver's version


class Selection(NamedTuple):
    fitting: list[Artifact]  # best first
    rejected: list[tuple[Artifact, str]]


def allowed_formats() -> frozenset[str]:
    listed = os.environ.get("CLKERNELS_FORMATS", "").replace(",", " ").lower().split()
    if unknown := [name for name in listed if name not in FORMATS]:
        raise ClKernelsError(
            f"CLKERNELS_FORMATS has the unknown format {unknown[0]!r}. "
            f"Choose from {', '.join(FORMATS)}."
        )
    return frozenset(listed or FORMATS)


def unknown_part(artifact: Artifact) -> str | None:
    """What a later release put into an artifact, without which it cannot be placed."""
    if artifact.requires.unknown:
        return f"the requirement {artifact.requires.unknown[0]!r}"
    if artifact.format not in FORMATS:
        return f"the format {artifact.format!r}"
    return None if _rule(artifact) else f"the target {artifact.target!r}"


def select(
    artifacts: Iterable[Artifact], device: Device, formats: Collection[str] = FORMATS
) -> Selection:
    """Rank the artifacts that fit `device`, and say why each other one does not."""
    fitting, rejected = [], []
    for artifact in artifacts:
        if reason := _misfit(artifact, device, formats):
            rejected.append((artifact, reason))
        else:
            fitting.append(artifact)
    fitting.sort(key=_rank)
    return Selection(fitting, rejected)


def select_match(
    match: Match, device: Device, formats: Collection[str] = FORMATS
) -> Selection:
    """As `select`, among the artifacts that can take the caller's late defines."""
    fitting, rejected = select(match.record.artifacts, device, formats)
    if match.slots is match.record.slots:
        return Selection(fitting, rejected)
    from ..source.late import obstacle

    serving = []
    for artifact in fitting:
        if reason := obstacle(artifact.requires.late, match.record.slots, match.slots):
            rejected.insert(0, (artifact, reason))
        else:
            serving.append(artifact)
    return Selection(serving, rejected)


def _misfit(artifact: Artifact, device: Device, formats: Collection[str]) -> str | None:
    rule, unknown = _rule(artifact), unknown_part(artifact)
    if unknown or not rule:
        return f"has {unknown}, which this release does not know"
    reason = rule(artifact, device) or _disagreement(artifact.requires, device)
    if not reason and artifact.format not in formats:
        return f"CLKERNELS_FORMATS does not allow {artifact.format}"
    return reason


def _rule(artifact: Artifact) -> Callable[[Artifact, Device], str | None] | None:
    """A target that makes SPIR-V needs no rule of its own."""
    return _RULES.get(artifact.vendor, _spirv if artifact.format == "spirv" else None)


def _rank(artifact: Artifact) -> tuple[int, bool, bool, list[int]]:
    """By format, then the driver's own output, then the nearest architecture."""
    built = artifact.requires.architecture
    is_generic, newest_first = built in _AMD_FAMILIES, [-n for n in _numbers(built)]
    return (
        FORMATS.index(artifact.format),
        artifact.vendor != "host",
        is_generic,
        newest_first,
    )


def _numbers(text: str) -> list[int]:
    digits = "".join(character if character.isdecimal() else " " for character in text)
    return [int(number) for number in digits.split()]


def _dotted(numbers: Sequence[int]) -> str:
    return ".".join(map(str, numbers))


def _disagreement(requires: Requirements, device: Device) -> str | None:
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
    platform = _numbers(device.platform_version)[:2]
    if "SPIR-V_1." not in device.il_version or platform < [2, 1]:
        return "the driver takes no SPIR-V"
    # Release 6 aborts on it, and release 7 moves loads past stores.
    if device.driver == "pocl" and not device.is_gpu:
        return "PoCL fails on some valid SPIR-V"
    return _narrow_addresses(device)


def _nvidia(artifact: Artifact, device: Device) -> str | None:
    if reason := _other_gpu(device, "nvidia", "NVIDIA"):
        return reason
    built = list(divmod(_numbers(artifact.requires.architecture)[0], 10))
    found = _numbers(device.compute_capability)
    # PTX runs on every later GPU, a cubin only within its major version.
    if found < built or (artifact.format == "native" and found[0] != built[0]):
        return f"is for compute capability {_dotted(built)}, not {_dotted(found)}"
    cuda = _numbers(device.platform_version.partition("CUDA")[2])[:2]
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
    if processor not in _AMD_FAMILIES.get(built, [built]):
        return f"is for {built}, not {processor}"
    if built in _AMD_FAMILIES and _numbers(device.driver_version)[:1] < [_ROCM_6_4]:
        return f"needs ROCm 6.4 or later; the target amd:{processor} serves this driver"
    return None


def _intel(artifact: Artifact, device: Device) -> str | None:
    if reason := _other_gpu(device, "intel", "Intel"):
        return reason
    if _numbers(device.driver_version)[:2] < [23, 9]:
        return "needs a driver from 23.09 on, which says what GPU this is"
    built, found = artifact.requires.architecture, device.ip_version
    if built not in (found, _INTEL_RUNS_CODE_OF.get(found)):
        return f"is for IP version {built}, not {found or 'an unknown one'}"
    return None


_RULES: dict[str, Callable[[Artifact, Device], str | None]] = {
    "host": _host,
    "nvidia": _nvidia,
    "amd": _amd,
    "intel": _intel,
}
