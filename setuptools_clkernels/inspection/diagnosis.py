"""Works out what `clkernels doctor` reports, as plain data."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..compilers import COMPILERS, OFFLINE
from ..compilers.errors import MissingToolError
from ..compilers.toolbox import Toolbox
from ..config import load_project
from ..config.targets import fitting_targets
from ..packs.environment import is_pack
from ..project.programs import label
from ..pyproject import read_table
from ..runtime.device import Device
from ..runtime.errors import NO_DEVICE_REMEDY, SourceError
from ..runtime.find import Text, find
from ..runtime.options import parse
from ..runtime.runner import ChildError
from ..runtime.shared import Origin
from ..runtime.store import Index, StoredProgram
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
        switched_off = _why_switched_off(subject or "")
        return {
            "compilers": _compilers(),
            "devices": [_device(device, index, switched_off) for device in devices],
            "remedy": remedy,
            "switched_off": switched_off,
            "changed_packages": _changed_packages(index) if index else [],
        }


def _why_switched_off(name: str) -> str | None:
    """Say so if `name` is a pack that this Python can import, and did not at its start."""
    if not name.isidentifier() or name in sys.modules:
        return None
    if (spec := importlib.util.find_spec(name)) and is_pack(spec.origin):
        return f"Python did not read {name}.pth, as on PYTHONPATH; have the job `import {name}`"
    return None


def _changed_packages(index: Index) -> list[dict[str, str | None]]:
    """List the packages that a pack was made from, and that are here in another version."""
    changed = []
    for name, then in (index.fields.get("made_from") or {}).items():
        # A pack that is named by its folder may be in another environment than this one.
        path = [str(index.root.parent.parent), *sys.path]
        installed = importlib.metadata.distributions(name=name, path=path)
        if (now := next((package.version for package in installed), None)) != then:
            changed.append({"name": name, "then": then, "now": now})
    return changed


def _compilers() -> list[dict[str, str | None]]:
    here = Path.cwd()
    compilers: list[dict[str, str | None]] = []
    with Toolbox(None if read_table(here) is None else load_project(here)) as toolbox:
        for name in OFFLINE:
            try:
                version, remedy = COMPILERS[name](toolbox).version, None
            except MissingToolError as error:
                version, remedy = None, str(error)
            compilers.append({"target": name, "version": version, "remedy": remedy})
    return compilers


def _device(device: Device, index: Index | None, why_off: str | None) -> dict[str, Any]:
    """Describe a device, and what it would load. `why_off` is why it would load nothing."""
    programs = []
    if index:
        for program in sorted(index.programs(), key=lambda r: (r.names, r.options)):
            origin = (
                Origin.of_a_miss(why_off) if why_off else _origin(index, program, device)
            )
            programs.append(
                {
                    "program": label(program.names[0], program.options),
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


def _origin(index: Index, program: StoredProgram, device: Device) -> Origin:
    """Return the origin that the loader would give a program here, if the driver accepts it."""
    try:
        added, _folders = parse(os.environ.get("PYOPENCL_BUILD_OPTIONS", ""))
    except SourceError as error:
        return Origin.of_a_miss(f"pyopencl adds build options, and {error}")
    options = program.options.overridden_by(added)
    return find(index, Text.by_key(program.text_key), options, [device]).origin
