"""Chooses the device profiles for which it is useful to measure a package's coverage."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..recorder.observation import Observation
from ..recorder.profiles import Profile, load_profiles, vendors
from ..runtime.fit import hardware_mismatch
from ..runtime.store import Artifact, Index


def profiles_for(index: Index, listed: str | None) -> Sequence[Profile | None]:
    """Load the profiles in `listed`, the value of `--as`. None gives [None]: the local devices.

    A vendor's name normally means all profiles of that vendor. If the package has code for
    only some of them, the others are left out.
    """
    if listed is None:
        return [None]
    by_target = {artifact.target: artifact for artifact in _all_artifacts(index)}
    chosen = load_profiles(listed)
    names = {name.strip() for name in listed.split(",")}
    for vendor in names.intersection(vendors()):
        members = load_profiles(vendor)
        served = [member for member in members if _has_code_for(member, by_target.values())]
        if served:
            chosen = [one for one in chosen if one in served or one not in members]
    return chosen


def vendors_to_pose_as(index: Index, run: Observation) -> list[str]:
    """List the vendors that the package has native code for, to suggest them for `--as`.

    The list is empty if some of that code fits a device that the command used in `run`.
    """
    native = [artifact for artifact in _all_artifacts(index) if artifact.format != "spirv"]
    devices = {device for seen in run.programs for device in seen.devices}
    for device in devices:
        if any(not hardware_mismatch(artifact, device) for artifact in native):
            return []
    native_vendors = {artifact.vendor for artifact in native}
    return sorted(native_vendors.intersection(vendors()))


def _has_code_for(profile: Profile, artifacts: Collection[Artifact]) -> bool:
    """Tell whether any of the artifacts was compiled for this profile's device."""
    for artifact in artifacts:
        if artifact.vendor != profile.device.driver:
            continue
        if artifact.target in profile.fits or not hardware_mismatch(
            artifact, profile.device
        ):
            return True
    return False


def _all_artifacts(index: Index) -> Iterator[Artifact]:
    for program in index.programs():
        yield from program.artifacts
