"""Chooses the device profiles for which it is useful to measure a package's coverage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..build.gpus import GPUS, Gpu, is_target_for
from ..config.targets import ALL, Target
from ..recorder.observation import Observation
from ..recorder.profiles import Profile, load_profiles, vendors
from ..runtime.fit import hardware_mismatch
from ..runtime.store import Artifact, Index


def profiles_for(listed: str | None) -> Sequence[Profile | None]:
    """Load the profiles in `listed`, the value of `--as`. None gives [None]: the local devices."""
    return [None] if listed is None else load_profiles(listed)


def relatives_of(profile: Profile, listed: str) -> list[Gpu]:
    """List the GPUs that a profile stands for, if `--as` names its whole vendor.

    A command builds the same programs on all of them, but each may need its own code.
    """
    names = {name.strip() for name in listed.split(",")}
    if not names & {ALL, profile.device.driver}:
        return []
    targets = [Target(name) for name in profile.fits if Target(name).architecture]
    return [
        gpu for gpu in GPUS if any(is_target_for(target, gpu.device) for target in targets)
    ]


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


def _all_artifacts(index: Index) -> Iterator[Artifact]:
    for program in index.programs():
        yield from program.artifacts
