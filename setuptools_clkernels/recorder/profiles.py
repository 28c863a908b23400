"""Device profiles: all that pyopencl reports of a device, as a file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..project.fitting import fitting_targets
from ..runtime.opencl.devices import Device, describe
from .posing import KERNEL_QUERIES, revived

FORMAT_VERSION = 1
_BUILT_IN = Path(__file__).with_name("devices")
_NEEDED = {"NAME": str, "TYPE": int, "MAX_WORK_GROUP_SIZE": int, "LOCAL_MEM_SIZE": int}


@dataclass(frozen=True)
class Profile:
    name: str
    file: Path
    device: Device

    @property
    def fits(self) -> list[str]:
        """The families of targets that serve it. `host:pocl` is that driver's `host`."""
        vendors = (target.vendor for target in fitting_targets(self.device))
        return sorted(f"host:{self.device.driver}" if v == "host" else v for v in vendors)


def built_in() -> list[str]:
    return sorted(file.stem for file in _BUILT_IN.glob("*.json"))


def load_profiles(listed: str) -> list[Profile]:
    """The profiles of a comma list of names and files. Raises ConfigError."""
    names = dict.fromkeys(name.strip() for name in listed.split(","))
    profiles = [_load(name) for name in names]
    if len({profile.name for profile in profiles}) < len(profiles):
        raise ConfigError(f"two of the profiles {listed} have the same name; rename a file")
    return profiles


def _load(name: str) -> Profile:
    file = _BUILT_IN / f"{name}.json" if name in built_in() else Path(name)
    if not file.is_file():
        raise ConfigError(
            f"the profile {name!r} is neither a file nor one of {', '.join(built_in())}"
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
        profile = Profile(file.stem, file.resolve(), describe(_Answers(fields)))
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
