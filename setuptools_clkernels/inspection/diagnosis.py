"""What `clkernels doctor` reports, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..compilers import COMPILERS, OFFLINE, MissingToolError, Toolbox
from ..config import Project, Settings, load_project
from ..project.fitting import fitting_targets
from ..project.programs import label
from ..pyproject import read_table
from ..runtime.core.errors import NO_DEVICE_REMEDY
from ..runtime.core.opencl.devices import Device
from ..runtime.core.store.entries import ProgramRecord
from ..runtime.core.store.selection import allowed_formats, select
from ..runtime.origins import Origin
from ..worker import client
from .packages import open_index


def diagnose(subject: str | None) -> dict[str, Any]:
    records: list[ProgramRecord] = []
    if subject:
        with open_index(subject) as index:
            records = sorted(index.programs(), key=lambda r: (r.names, r.options))
    try:
        devices = client.list_devices()
        remedy = None if devices else f"No OpenCL device was found. {NO_DEVICE_REMEDY}"
    except client.DriverError as error:
        devices, remedy = [], f"A driver {error}. Reinstall or remove it."
    return {
        "compilers": _compilers(),
        "devices": [_device(device, records) for device in devices],
        "remedy": remedy,
    }


def _compilers() -> list[dict[str, str | None]]:
    here = Path.cwd()
    project = Project(here, Settings()) if read_table(here) is None else load_project(here)
    found: list[dict[str, str | None]] = []
    with Toolbox(project) as toolbox:
        for name in OFFLINE:
            try:
                version, remedy = COMPILERS[name](toolbox).version, None
            except MissingToolError as error:
                version, remedy = None, str(error)
            found.append({"target": name, "version": version, "remedy": remedy})
    return found


def _device(device: Device, records: Sequence[ProgramRecord]) -> dict[str, Any]:
    return {
        **device.to_json(),
        "targets": fitting_targets(device),
        "programs": [_choice(record, device) for record in records],
    }


def _choice(record: ProgramRecord, device: Device) -> dict[str, Any]:
    fitting, rejected = select(record.artifacts, device, allowed_formats())
    reasons = tuple((artifact.target, reason) for artifact, reason in rejected)
    origin = Origin("source", None, reasons)
    if fitting:
        origin = Origin(
            fitting[0].format, fitting[0].target, reasons, fitting[0].from_driver
        )
    return {
        "program": label(record.names[0], record.options),
        "format": origin.format,
        "target": origin.target,
        "from_driver": origin.from_driver,
        "passed_over": [{"target": what, "reason": why} for what, why in reasons],
        "summary": str(origin),
    }
