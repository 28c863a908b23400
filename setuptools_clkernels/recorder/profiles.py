"""Reads profiles. A profile is a JSON file with all that pyopencl reports about a device."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.targets import ALL, fitting_targets
from ..errors import ConfigError
from ..runtime.device import Device
from .posing import KERNEL_QUERIES, to_pyopencl_value

FORMAT_VERSION = 1
_BUILT_IN_FOLDER = Path(__file__).resolve().with_name("devices")
_REQUIRED_DEVICE_FIELDS = {
    "NAME": str,
    "TYPE": int,
    "MAX_WORK_GROUP_SIZE": int,
    "LOCAL_MEM_SIZE": int,
}
_REQUIRED_KERNEL_FIELDS = dict.fromkeys(KERNEL_QUERIES, int)


@dataclass(frozen=True)
class Profile:
    """A stored description of a device, which `--as` makes pyopencl report."""

    name: str
    file: Path
    device: Device
    # The vendor's architectures that have the same limits as this device. Empty means all.
    serves: Sequence[str] = ()

    @property
    def stored_name(self) -> str:
        """The name of this profile in recordings.

        For a user's file it includes the device's name, because the file name alone may
        equal that of another file or of a built-in profile.
        """
        if self.file.parent == _BUILT_IN_FOLDER:
            return self.name
        return f"{self.name} ({self.device.name})"

    @property
    def fits(self) -> list[str]:
        """The targets whose code this device can run. `host:pocl` means `host` on PoCL."""
        driver = self.device.driver
        targets = []
        for target in fitting_targets(self.device):
            if target.vendor == "host":
                targets.append(f"host:{driver}")
            elif target.vendor == driver and self.serves:
                targets += [f"{driver}:{architecture}" for architecture in self.serves]
            else:
                targets.append(target.vendor)
        return sorted(targets)


def built_in() -> list[str]:
    """Return the names of the profiles that come with this package."""
    return sorted(file.stem for file in _BUILT_IN_FOLDER.glob("*.json"))


def vendors() -> list[str]:
    """Return the vendor names that `--as` accepts. Each selects all that vendor's profiles."""
    return [name for name in built_in() if "-" not in name]


def load_profiles(listed: str) -> list[Profile]:
    """Load the profiles in a comma-separated list of vendors, profile names and files.

    The name `all` stands for every built-in profile. Raises ConfigError.
    """
    names = []
    for item in listed.split(","):
        names += _expand(item.strip())
    profiles = [_load(name) for name in dict.fromkeys(names)]
    distinct_names = {profile.name for profile in profiles}
    if len(distinct_names) < len(profiles):
        raise ConfigError(f"two of the profiles {listed} have the same name; rename a file")
    return profiles


def _expand(name: str) -> list[str]:
    """Return the built-in profiles that `all` or a vendor stands for, or else `[name]`."""
    if name == ALL:
        return built_in()
    of_vendor = [profile for profile in built_in() if profile.partition("-")[0] == name]
    return of_vendor or [name]


def _load(name: str) -> Profile:
    # This imports pyopencl, which most commands do not need.
    from ..runtime.driver import ask_device

    file = _BUILT_IN_FOLDER / f"{name}.json" if name in built_in() else Path(name)
    if not file.is_file():
        choices = ", ".join([*vendors(), ALL])
        raise ConfigError(f"the profile {name!r} is neither a file nor one of {choices}")
    try:
        fields = json.loads(file.read_bytes())
        if fields.get("format", 1) > FORMAT_VERSION:
            raise ConfigError(
                f"the profile {name} has format version {fields['format']}; "
                "upgrade setuptools-clkernels to read it"
            )
        kernel_fields = fields["kernel"]
        _check_types(fields, _REQUIRED_DEVICE_FIELDS)
        _check_types(kernel_fields, _REQUIRED_KERNEL_FIELDS)
        device = ask_device(_StandInDevice(fields))
        serves = fields.get("serves", "").split()
        fitting_targets(device)  # fails now if another field has a wrong type
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ConfigError(
            f"the profile {name} is damaged ({type(error).__name__}: {error}); "
            "make it again with `clkernels profile --save FILE`"
        ) from None
    return Profile(file.stem, file.resolve(), device, serves)


def _check_types(fields: Mapping[str, Any], required: Mapping[str, type]) -> None:
    """Raise KeyError if a required field is missing, or TypeError if its type is wrong."""
    for key, expected in required.items():
        if not isinstance(fields[key], expected):
            raise TypeError(f"{key} is not of type {expected.__name__}")


class _StandInDevice:
    """Offers a profile's fields as attributes, as a pyopencl Device or Platform does."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        for name, value in fields.items():
            vars(self)[name.lower()] = to_pyopencl_value(value)
        self.int_ptr = 0
        if "platform" in fields:
            self.platform = _StandInDevice(fields["platform"])
