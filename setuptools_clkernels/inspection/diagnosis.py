"""What `clkernels doctor` reports, as plain data."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..compilers import COMPILERS, OFFLINE, MissingToolError, Toolbox
from ..config import Project, Settings, load_project
from ..project.fitting import fitting_targets
from ..project.programs import label
from ..pyproject import read_table
from ..runtime.cache import code_cache
from ..runtime.children import ChildError
from ..runtime.choose import Request, allowed_formats, candidates
from ..runtime.device import Device
from ..runtime.errors import NO_DEVICE_REMEDY, SourceError
from ..runtime.options import parse, words_in
from ..runtime.shared import Origin
from ..runtime.source import code_of
from ..runtime.store import Index, ProgramRecord
from ..worker import client
from .packages import open_index


def diagnose(subject: str | None) -> dict[str, Any]:
    """Describe the compilers and devices, and what the loader of `subject` would choose."""
    try:
        devices = client.list_devices()
        remedy = None if devices else f"No OpenCL device was found. {NO_DEVICE_REMEDY}"
    except ChildError as error:
        devices, remedy = (
            [],
            f"While it listed its devices, {error}. Reinstall or remove it.",
        )
    with open_index(subject) if subject else nullcontext() as index:
        described = [_device(device, index) for device in devices]
    return {"compilers": _compilers(), "devices": described, "remedy": remedy}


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


def _device(device: Device, index: Index | None) -> dict[str, Any]:
    programs = []
    if index:
        for record in sorted(index.programs(), key=lambda r: (r.names, r.options)):
            origin = _origin(index, record, device)
            programs.append(
                {
                    "program": label(record.names[0], record.options),
                    "format": origin.format,
                    "target": origin.target,
                    "from_driver": origin.from_driver,
                    "passed_over": [
                        {"target": t, "reason": r} for t, r in origin.passed_over
                    ],
                    "summary": str(origin),
                }
            )
    return {**device.to_json(), "targets": fitting_targets(device), "programs": programs}


def _origin(index: Index, record: ProgramRecord, device: Device) -> Origin:
    """Choose as the loader would in this environment, short of calling the driver."""
    if reason := _added_options(index, record):
        return Origin.missed(reason)
    request = Request(record, record.options, [device], allowed_formats(), code_cache())
    fitting, passed_over = candidates(index, request)
    if fitting:
        return fitting[0].origin(passed_over)
    return Origin("source", None, tuple(passed_over))


def _added_options(index: Index, record: ProgramRecord) -> str | None:
    """Say whether PYOPENCL_BUILD_OPTIONS makes another program of this one."""
    try:
        added, _ = parse(os.environ.get("PYOPENCL_BUILD_OPTIONS", ""))
    except SourceError as error:
        return f"pyopencl adds build options, and {error}"
    if (options := record.options.overridden_by(added)) == record.options:
        return None
    words = words_in(code_of(index.read(record.text).decode())[0])
    if options.read_by(words) == record.options.read_by(words):
        return None
    return "PYOPENCL_BUILD_OPTIONS changes its options"
