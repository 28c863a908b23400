"""Collects the facts that `clkernels doctor` reports."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from ..compilers import COMPILERS, OFFLINE
from ..compilers.errors import MissingToolError
from ..compilers.toolbox import Toolbox
from ..config import load_project
from ..config.targets import Target, fitting_targets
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


class CompilerStatus(NamedTuple):
    """The version of a target's compiler or, if the compiler is missing, how to get it."""

    target: str
    version: str | None = None
    remedy: str | None = None


class Choice(NamedTuple):
    """A program's label, and the Origin that it would have on one device."""

    program: str  # the program's name and options, as shown to the user
    origin: Origin

    def to_json(self) -> dict[str, Any]:
        """Return the fields that `clkernels doctor --json` prints for this program."""
        passed_over = [
            {"target": target, "reason": reason}
            for target, reason in self.origin.passed_over
        ]
        return {
            "program": self.program,
            "format": self.origin.format,
            "target": self.origin.target,
            "from_driver": self.origin.from_driver,
            "passed_over": passed_over,
            "summary": str(self.origin),
        }


class DeviceReport(NamedTuple):
    """A device, the targets that fit it, and the code that it would load for each program."""

    device: Device
    targets: list[Target]
    choices: list[Choice]

    def to_json(self) -> dict[str, Any]:
        """Return the fields that `clkernels doctor --json` prints for this device."""
        return {
            **self.device.to_json(),
            "targets": self.targets,
            "programs": [choice.to_json() for choice in self.choices],
        }


class ChangedPackage(NamedTuple):
    """A package whose installed version is not the version that a pack was made from."""

    name: str
    then: str  # the version when the pack was made
    now: str | None  # None if the package is not installed


class Diagnosis(NamedTuple):
    """The whole report of `clkernels doctor`."""

    compilers: list[CompilerStatus]
    devices: list[DeviceReport]
    remedy: str | None  # what to do, if no device was found
    switched_off: str | None  # why the pack is not active, if it is not
    changed_packages: list[ChangedPackage]

    def to_json(self) -> dict[str, Any]:
        """Return the report as `clkernels doctor --json` prints it."""
        return {
            "compilers": [compiler._asdict() for compiler in self.compilers],
            "devices": [device.to_json() for device in self.devices],
            "remedy": self.remedy,
            "switched_off": self.switched_off,
            "changed_packages": [package._asdict() for package in self.changed_packages],
        }


def diagnose(subject: str | None) -> Diagnosis:
    """Describe this machine's compilers and devices.

    If `subject` names a wheel or a package, also work out which code each device would load.
    """
    devices, remedy = _list_devices()
    with open_index(subject) if subject else nullcontext() as index:
        switched_off = _why_switched_off(subject) if subject else None
        compilers = _check_compilers()
        reports = []
        for device in devices:
            choices = _choices(index, device, switched_off) if index else []
            reports.append(DeviceReport(device, fitting_targets(device), choices))
        changed_packages = _changed_packages(index) if index else []
    return Diagnosis(compilers, reports, remedy, switched_off, changed_packages)


def _list_devices() -> tuple[list[Device], str | None]:
    """Return this machine's devices and, if there are none, a message that says what to do."""
    try:
        devices = client.list_devices()
    except ChildError as error:
        return (
            [],
            f"While the devices were listed, {error}. Reinstall or remove the driver.",
        )
    if not devices:
        return [], f"No OpenCL device was found. {NO_DEVICE_REMEDY}"
    return devices, None


def _why_switched_off(name: str) -> str | None:
    """Return an explanation if `name` is a pack that Python did not import at start-up."""
    if not name.isidentifier() or name in sys.modules:
        return None
    spec = importlib.util.find_spec(name)
    if spec is None or not is_pack(spec.origin):
        return None
    return (
        f"Python did not read {name}.pth, which happens if the pack is on PYTHONPATH; "
        f"have the job `import {name}`"
    )


def _check_compilers() -> list[CompilerStatus]:
    """Look for the compiler of each offline target, using the current folder's settings."""
    here = Path.cwd()
    project = None if read_table(here) is None else load_project(here)
    statuses = []
    with Toolbox(project) as toolbox:
        for target in OFFLINE:
            try:
                version = COMPILERS[target](toolbox).version
            except MissingToolError as error:
                statuses.append(CompilerStatus(target, remedy=str(error)))
            else:
                statuses.append(CompilerStatus(target, version=version))
    return statuses


def _choices(index: Index, device: Device, switched_off: str | None) -> list[Choice]:
    """List the code that a device would load for each program.

    If the pack is `switched_off`, every program builds from source for that reason.
    """
    programs = sorted(
        index.programs(), key=lambda program: (program.names, program.options)
    )
    choices = []
    for program in programs:
        if switched_off:
            origin = Origin.of_a_miss(switched_off)
        else:
            origin = _expected_origin(index, program, device)
        choices.append(Choice(label(program.names[0], program.options), origin))
    return choices


def _expected_origin(index: Index, program: StoredProgram, device: Device) -> Origin:
    """Return the origin that a program would have on a device, if the driver accepts the code."""
    try:
        added_options, _folders = parse(os.environ.get("PYOPENCL_BUILD_OPTIONS", ""))
    except SourceError as error:
        return Origin.of_a_miss(f"pyopencl adds build options, and {error}")
    options = program.options.overridden_by(added_options)
    return find(index, Text.by_key(program.text_key), options, [device]).origin


def _changed_packages(index: Index) -> list[ChangedPackage]:
    """List the packages that a pack was made from, and that now have another version."""
    changed = []
    made_from = index.fields.get("made_from") or {}
    for name, version in made_from.items():
        # Look beside the pack first, because it may be in another environment than we are.
        search_path = [str(index.root.parent.parent), *sys.path]
        installed = _installed_version(name, search_path)
        if installed != version:
            changed.append(ChangedPackage(name, then=version, now=installed))
    return changed


def _installed_version(name: str, search_path: list[str]) -> str | None:
    for distribution in importlib.metadata.distributions(name=name, path=search_path):
        return distribution.version
    return None
