"""Reads profiles: files with all that pyopencl reports of a device."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.targets import fitting_targets
from ..errors import ConfigError
from ..runtime.device import Device
from .posing import KERNEL_QUERIES, revived

FORMAT_VERSION = 1
_BUILT_IN = Path(__file__).resolve().with_name("devices")
_NEEDED = {"NAME": str, "TYPE": int, "MAX_WORK_GROUP_SIZE": int, "LOCAL_MEM_SIZE": int}


@dataclass(frozen=True)
class Profile:
    name: str
    file: Path
    device: Device
    serves: Sequence[str] = ()  # the members of its family with its limits; empty for all

    @property
    def stored_name(self) -> str:
        """Give the name that recordings have for it.

        A file may have the name of another file, or of one of ours.
        """
        is_ours = self.file.parent == _BUILT_IN
        return self.name if is_ours else f"{self.name} ({self.device.name})"

    @property
    def fits(self) -> list[str]:
        """List the targets that serve it. `host:pocl` is that driver's `host`."""
        driver, fits = self.device.driver, []
        for vendor in (target.vendor for target in fitting_targets(self.device)):
            if vendor == "host":
                fits.append(f"host:{driver}")
            elif vendor == driver and self.serves:
                fits += (f"{vendor}:{member}" for member in self.serves)
            else:
                fits.append(vendor)
        return sorted(fits)


def built_in() -> list[str]:
    return sorted(file.stem for file in _BUILT_IN.glob("*.json"))


def vendors() -> list[str]:
    """List the vendors. Each stands for all the built-in profiles that start with its name."""
    return [name for name in built_in() if "-" not in name]


def load_profiles(listed: str) -> list[Profile]:
    """Load the profiles of a comma list of names and files. Raises ConfigError."""
    names: dict[str, None] = {}  # an ordered set
    for name in map(str.strip, listed.split(",")):
        members = [member for member in built_in() if member.partition("-")[0] == name]
        names.update(dict.fromkeys(members or [name]))
    profiles = [_load(name) for name in names]
    if len({profile.name for profile in profiles}) < len(profiles):
        raise ConfigError(f"two of the profiles {listed} have the same name; rename a file")
    return profiles


def _load(name: str) -> Profile:
    from ..runtime.driver import ask_device  # most commands need not import pyopencl

    file = _BUILT_IN / f"{name}.json" if name in built_in() else Path(name)
    if not file.is_file():
        raise ConfigError(
            f"the profile {name!r} is neither a file nor one of {', '.join(vendors())}"
        )
    try:
        fields = json.loads(file.read_bytes())
        if fields.get("format", 1) > FORMAT_VERSION:
            raise ConfigError(
                f"the profile {name} has format version {fields['format']}; "
                "upgrade setuptools-clkernels to read it"
            )
        needed = [(fields, key, kind) for key, kind in _NEEDED.items()]
        needed += [(fields["kernel"], key, int) for key in KERNEL_QUERIES]
        for table, key, kind in needed:
            if not isinstance(table[key], kind):
                raise TypeError(f"{key} is no {kind.__name__}")
        device, serves = ask_device(_Answers(fields)), fields.get("serves", "").split()
        profile = Profile(file.stem, file.resolve(), device, serves)
        fitting_targets(profile.device)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ConfigError(
            f"the profile {name} is damaged ({type(error).__name__}: {error}); "
            "make it again with `clkernels profile --save FILE`"
        ) from None
    return profile


class _Answers:
    """Stands in for a pyopencl.Device, or for its platform."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        vars(self).update({n.lower(): revived(v) for n, v in fields.items()})
        self.int_ptr = 0
        if "platform" in fields:
            self.platform = _Answers(fields["platform"])
