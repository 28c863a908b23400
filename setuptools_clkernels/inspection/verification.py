"""Checks a store for damage, and compares its artifacts with source builds on local devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..build.grouping import read_group, stored_groups
from ..build.other_releases import is_faulty
from ..build.parallel import in_parallel
from ..project.programs import label
from ..runtime.device import Device
from ..runtime.errors import ClKernelsError, DamagedDataError
from ..runtime.fit import mismatch
from ..runtime.runner import Runner
from ..runtime.store import Artifact, Index, StoredProgram
from ..worker import client
from ..worker.client import Interface


class Check(NamedTuple):
    """The result of one check."""

    subject: str  # what was checked, such as one artifact on one device
    finding: str | None  # the problem, or None if the check passed


def verify(index: Index, devices: Sequence[Device], seconds: float) -> Iterator[Check]:
    """Check the hashes in a store, and load each artifact on each of `devices` that it fits.

    `seconds` is the time limit for each load and each source build.
    """
    for name in index.declarations:
        try:
            for digest in index.declaration(name).files.values():
                index.read(digest)
        except DamagedDataError as error:
            yield Check(f"{name}, sources", str(error))

    runner = client.new_runner()

    def check(program: StoredProgram) -> list[Check]:
        return list(_check_program(runner, index, program, devices, seconds))

    try:
        results = in_parallel(check, list(index.programs()), "verifying", runner.stop)
    finally:
        runner.stop()
    for checks in results:
        yield from checks


def difference(loaded: Interface, expected: Interface) -> str | None:
    """Describe the first difference between an artifact's kernels and a source build's, if any."""
    if loaded.keys() != expected.keys():
        return f"it has the kernels {sorted(loaded)}, and source has {sorted(expected)}"
    for kernel, properties in expected.items():
        for name, expected_value in properties.items():
            value = loaded[kernel][name]
            # OpenCL lets a driver report empty attributes for a kernel from a binary.
            if value not in (expected_value, ""):
                return f"{kernel} has {name} {value}, and source has {expected_value}"
    return None


def _check_program(
    runner: Runner,
    index: Index,
    program: StoredProgram,
    devices: Sequence[Device],
    seconds: float,
) -> Iterator[Check]:
    name = label(program.names[0], program.options)
    intact = []
    for group in stored_groups(program.artifacts):
        damage = _damage_in(index, group)
        for artifact in group:
            if problem := damage or _why_faulty(artifact):
                yield Check(f"{name}, {artifact.target}", problem)
            else:
                intact.append(artifact)
    for device in devices:
        fitting = [artifact for artifact in intact if not mismatch(artifact, device)]
        if fitting:
            yield from _compare_on_device(runner, index, program, fitting, device, seconds)


def _damage_in(index: Index, group: Sequence[Artifact]) -> str | None:
    """Return the problem if the object that holds these artifacts is damaged."""
    try:
        read_group(index, group)
    except DamagedDataError as error:
        return str(error)
    return None


def _why_faulty(artifact: Artifact) -> str | None:
    """Return the problem if an artifact was made by a faulty release."""
    if is_faulty(artifact):
        return (
            f"it is from release {artifact.producer}, which is known to be faulty; "
            "run `clkernels init` to require this release of the plugin, and build again"
        )
    return None


def _compare_on_device(
    runner: Runner,
    index: Index,
    program: StoredProgram,
    artifacts: Sequence[Artifact],
    device: Device,
    seconds: float,
) -> Iterator[Check]:
    """Build a program from source on one device, and compare each artifact with the result."""
    name = label(program.names[0], program.options)
    try:
        text = index.read_text(program.text)
        expected = client.source_interface(runner, device, text, program.options, seconds)
    except ClKernelsError as error:
        yield Check(f"{name}, source on {device.name}", str(error))
        return
    for artifact in artifacts:
        code = index.code(artifact, program.slots)
        try:
            loaded = client.artifact_interface(runner, device, artifact, code, seconds)
            finding = difference(loaded, expected)
        except ClKernelsError as error:
            finding = str(error)
        yield Check(f"{name}, {artifact.target} on {device.name}", finding)
