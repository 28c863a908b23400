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
from ..compilers.base import MissingToolError
from ..compilers.toolbox import Toolbox
from ..config import load_project
from ..config.targets import fitting_targets
from ..packs.environment import is_pack
from ..project.programs import label
from ..pyproject import read_table
from ..runtime.cache import code_cache
from ..runtime.children import ChildError
from ..runtime.choose import Request, allowed_formats, candidates
from ..runtime.device import Device
from ..runtime.errors import NO_DEVICE_REMEDY, SourceError
from ..runtime.options import Options, parse, words_in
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
    if (spec := importlib.util.find_spec(name)) and is_pack(spec):
        return f"Python did not read {name}.pth, as on PYTHONPATH; have the job `import {name}`"
    return None


def _changed_packages(index: Index) -> list[dict[str, str | None]]:
    """List the packages that a pack was made from, and that are here in another version."""
    changed = []
    for name, then in index.fields.get("made_from", {}).items():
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
        for record in sorted(index.programs(), key=lambda r: (r.names, r.options)):
            origin = Origin.missed(why_off) if why_off else _origin(index, record, device)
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
    """Choose as the loader would in this environment, short of reading any code."""
    try:
        added, _ = parse(os.environ.get("PYOPENCL_BUILD_OPTIONS", ""))
    except SourceError as error:
        return Origin.missed(f"pyopencl adds build options, and {error}")
    name, options = record.names[0], record.options.overridden_by(added)
    program = index.declaration(name) if name in index.kernels else record
    if program is record and _is_another_program(index, record, options):
        return Origin.missed("PYOPENCL_BUILD_OPTIONS changes its options")
    request = Request(program, options, [device], allowed_formats(), code_cache())
    fitting, passed_over = candidates(index, request)
    if fitting:
        return fitting[0].origin(passed_over)
    return Origin("source", None, tuple(passed_over))


def _is_another_program(index: Index, record: ProgramRecord, options: Options) -> bool:
    """Tell whether `options` differ from the record's in more than late or unread defines."""
    if options == record.options:
        return False
    words = words_in(code_of(index.read(record.text).decode())[0])
    words -= dict(record.slots).keys()
    return options.read_by(words) != record.options.read_by(words)
