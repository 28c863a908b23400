"""Makes pyopencl report a profile's device, while a local driver does the work.

Like the watcher, it may import only `runtime`, the standard library and pyopencl.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

# These lead to live objects, which only the local driver has.
LIVE = ("PLATFORM", "PARENT_DEVICE")
KERNEL_QUERIES = ("WORK_GROUP_SIZE", "PREFERRED_WORK_GROUP_SIZE_MULTIPLE")
_DEFAULT_DEVICE = 1


class NameVersion(NamedTuple):
    name: str
    version: int


def revived(value: Any) -> Any:
    """A profile's value as pyopencl gives it."""
    if isinstance(value, list):
        return list(map(revived, value))
    found = re.fullmatch(r"NameVersion\(name='(.*)', version=(\w+)\)", str(value))
    return NameVersion(found[1], int(found[2], 0)) if found else value


def queries(names: Any) -> dict[str, int]:
    """The queries of a class such as `pyopencl.device_info`."""
    return {name: getattr(names, name) for name in dir(names) if name.isupper()}


def pose(cl: Any, profile: Mapping[str, Any]) -> None:
    _answer_from(
        cl.Device, cl.device_info, {n: v for n, v in profile.items() if n.isupper()}
    )
    _answer_from(cl.Platform, cl.platform_info, profile["platform"])
    cl.Device.ip_version_intel = profile.get("IP_VERSION_INTEL", 0)
    get_devices, make_context = cl.Platform.get_devices, cl.Context
    work_group_info = cl.Kernel.get_work_group_info
    of_kernels = {
        getattr(cl.kernel_work_group_info, name): profile["kernel"][name]
        for name in KERNEL_QUERIES
    }

    def has(device_type: int) -> bool:
        return bool(device_type & (profile["TYPE"] | _DEFAULT_DEVICE))

    def devices(platform: Any, device_type: int = cl.device_type.ALL) -> Any:
        return get_devices(platform) if has(device_type) else []

    def context(devices: Any = None, properties: Any = None, dev_type: Any = None) -> Any:
        if dev_type is not None and has(dev_type):
            asked = dict(properties or ()).get(cl.context_properties.PLATFORM)
            devices, dev_type = get_devices(asked or cl.get_platforms()[0]), None
        elif dev_type is not None:
            dev_type = cl.device_type.CUSTOM  # for the driver's own "not found"
        return make_context(devices, properties, dev_type)

    def kernel_info(kernel: Any, param: int, device: Any) -> Any:
        return of_kernels.get(param) or work_group_info(kernel, param, device)

    cl.Platform.get_devices = devices
    cl.Context = _stand_in(cl.Context, context)
    cl.Kernel.get_work_group_info = kernel_info


def _stand_in(kind: Any, make: Callable[..., Any]) -> Any:
    """A class that passes for `kind`, whose own constructor cannot be replaced."""

    class Forwarding(type):
        def __new__(cls, name: str, bases: tuple[type, ...], members: Any) -> Any:
            if not bases:
                return super().__new__(cls, name, bases, members)
            real = tuple(kind if isinstance(base, cls) else base for base in bases)
            return type(kind)(name, real, members)

        def __call__(cls, *arguments: Any, **named: Any) -> Any:
            return make(*arguments, **named)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, kind)

        def __getattr__(cls, name: str) -> Any:
            return getattr(kind, name)

    return Forwarding(kind.__name__, (), {})


def _answer_from(kind: Any, names: Any, answers: Mapping[str, Any]) -> None:
    plain: Callable[[Any, int], Any] = kind.get_info
    known = queries(names)
    live = {known[name] for name in LIVE if name in known}
    by_number = {known[n.upper()]: v for n, v in answers.items() if n.upper() in known}

    def get_info(self: Any, param: int) -> Any:
        if param in by_number:
            return revived(by_number[param])
        # An unknown number raises what a driver does for a query that it lacks.
        return plain(self, param if param in live else 0)

    kind.get_info = get_info
    for name, number in known.items():
        setattr(kind, name.lower(), property(functools.partial(get_info, param=number)))
