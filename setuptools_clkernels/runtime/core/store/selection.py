"""Chooses among artifacts: a pure function of the index and a device's description."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import os
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ..errors import ClKernelsError
from ..opencl.devices import Device
from .entries import Artifact, Requirements
from .families import AMD_GENERICS, FAMILIES, numbers_in
from .lookup import Match

FORMATS = ("native", "cache", "ptx", "spirv", "source")  # best first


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
    from ..source.late_values import obstacle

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
    name = "spirv" if artifact.format == "spirv" else artifact.vendor
    return FAMILIES[name].misfit if name in FAMILIES else None


def _rank(artifact: Artifact) -> tuple[int, bool, bool, list[int]]:
    """By format, then the driver's own output, then the nearest architecture."""
    built = artifact.requires.architecture
    is_generic, newest_first = built in AMD_GENERICS, [-n for n in numbers_in(built)]
    return (
        FORMATS.index(artifact.format),
        artifact.vendor != "host",
        is_generic,
        newest_first,
    )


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
