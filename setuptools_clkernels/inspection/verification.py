"""Holds artifacts against source builds on this machine's devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..build.other_releases import is_faulty
from ..build.parallel import in_parallel
from ..project.programs import label
from ..runtime.device import Device
from ..runtime.errors import ClKernelsError, DamagedDataError
from ..runtime.fit import mismatch
from ..runtime.store import Artifact, Index, StoredProgram
from ..worker import client
from ..worker.client import Interface


class Check(NamedTuple):
    subject: str
    finding: str | None


def verify(index: Index, devices: Sequence[Device], seconds: float) -> Iterator[Check]:
    for name in index.declarations:
        try:
            for stored in index.declaration(name).files.values():
                index.read(stored)
        except DamagedDataError as error:
            yield Check(f"{name}, sources", str(error))

    def check(program: StoredProgram) -> list[Check]:
        return list(_check_program(index, program, devices, seconds))

    for checks in in_parallel(check, list(index.programs()), "verifying"):
        yield from checks


def _check_program(
    index: Index, program: StoredProgram, devices: Sequence[Device], seconds: float
) -> Iterator[Check]:
    name = label(program.names[0], program.options)
    intact: list[Artifact] = []
    for artifact in program.artifacts:
        try:
            index.read(artifact.digest)
        except DamagedDataError as error:
            yield Check(f"{name}, {artifact.target}", str(error))
            continue
        if is_faulty(artifact):
            yield Check(
                f"{name}, {artifact.target}",
                f"it is from release {artifact.producer}, which is known to be faulty; "
                "run `clkernels init` to move the pin, and build again",
            )
        else:
            intact.append(artifact)
    for device in devices:
        if not (
            fitting := [artifact for artifact in intact if not mismatch(artifact, device)]
        ):
            continue
        try:
            text = index.read_text(program.text)
            expected = client.source_interface(device, text, program.options, seconds)
        except ClKernelsError as error:
            yield Check(f"{name}, source on {device.name}", str(error))
            continue
        for artifact in fitting:
            code = index.code(artifact, program.slots)
            try:
                offered = client.artifact_interface(device, artifact, code, seconds)
                finding = difference(offered, expected)
            except ClKernelsError as error:
                finding = str(error)
            yield Check(f"{name}, {artifact.target} on {device.name}", finding)


def difference(offered: Interface, expected: Interface) -> str | None:
    if offered.keys() != expected.keys():
        return f"it has the kernels {sorted(offered)}, and source has {sorted(expected)}"
    for kernel, facts in expected.items():
        for fact, value in facts.items():
            # OpenCL promises the text of attributes for source builds only.
            if offered[kernel][fact] not in (value, ""):
                return (
                    f"{kernel} has {fact} {offered[kernel][fact]}, and source has {value}"
                )
    return None
