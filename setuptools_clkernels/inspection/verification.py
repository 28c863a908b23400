"""Holds artifacts against source builds on this machine's devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..build.parallel import worker_count
from ..project.programs import label
from ..runtime.core.errors import DamagedDataError
from ..runtime.core.opencl.devices import Device
from ..runtime.core.store.entries import Artifact, ProgramRecord
from ..runtime.core.store.index import Index
from ..runtime.core.store.selection import select
from ..worker import client
from ..worker.client import DriverError, Interface


class Check(NamedTuple):
    subject: str
    finding: str | None


def verify(index: Index, devices: Sequence[Device], seconds: float) -> Iterator[Check]:
    for name in index.kernels:
        try:
            for stored in index.declaration(name).files.values():
                index.read(stored)
        except DamagedDataError as error:
            yield Check(f"{name}, sources", str(error))
    pool = ThreadPoolExecutor(worker_count())
    try:
        for checks in pool.map(
            lambda record: list(_check_program(index, record, devices, seconds)),
            index.programs(),
        ):
            yield from checks
    finally:
        pool.shutdown(cancel_futures=True)


def _check_program(
    index: Index, record: ProgramRecord, devices: Sequence[Device], seconds: float
) -> Iterator[Check]:
    name = label(record.names[0], record.options)
    intact: list[Artifact] = []
    for artifact in record.artifacts:
        try:
            index.read(artifact.digest)
            intact.append(artifact)
        except DamagedDataError as error:
            yield Check(f"{name}, {artifact.target}", str(error))
    for device in devices:
        if not (fitting := select(intact, device).fitting):
            continue
        try:
            text = index.read(record.text).decode()
            expected = client.source_interface(device, text, record.options, seconds)
        except (DriverError, DamagedDataError) as error:
            expected = str(error)
        if isinstance(expected, str):
            yield Check(f"{name}, source on {device.name}", expected)
            continue
        for artifact in fitting:
            code = index.code(artifact, record.slots)
            try:
                found = client.artifact_interface(device, artifact, code, seconds)
            except DriverError as error:
                found = f"the driver {error}"
            finding = found if isinstance(found, str) else difference(found, expected)
            yield Check(f"{name}, {artifact.target} on {device.name}", finding)


def difference(found: Interface, expected: Interface) -> str | None:
    if found.keys() != expected.keys():
        return f"it has the kernels {sorted(found)}, and source has {sorted(expected)}"
    for kernel, facts in expected.items():
        for fact, value in facts.items():
            # OpenCL promises the text of attributes for source builds only.
            if found[kernel][fact] not in (value, ""):
                return f"{kernel} has {fact} {found[kernel][fact]}, and source has {value}"
    return None
