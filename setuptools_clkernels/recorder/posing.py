"""Makes pyopencl report a profile's device, while a local driver does the work.

Each platform is listed twice: first as the profile's, and then as itself, since a real
node often has a CPU device beside its GPU. The two have one OpenCL handle, so only the
Python objects tell them apart.

Like the watcher, it may import only `runtime`, the standard library and pyopencl.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

KERNEL_QUERIES = ("WORK_GROUP_SIZE", "PREFERRED_WORK_GROUP_SIZE_MULTIPLE")
_DEFAULT_DEVICE = 1

# By handle, the one Python object of each platform and device that answers as itself.
_local_objects: dict[int, Any] = {}
_local_contexts: set[int] = set()  # the handles of the contexts that were made of those


class NameVersion(NamedTuple):
    name: str
    version: int


def revived(value: Any) -> Any:
    """Turn a value from a profile's file into what pyopencl would give."""
    if isinstance(value, list):
        return list(map(revived, value))
    match = re.fullmatch(r"NameVersion\(name='(.*)', version=(\w+)\)", str(value))
    return NameVersion(match[1], int(match[2], 0)) if match else value


def is_local(subject: Any) -> bool:
    """Tell whether a platform or a device answers as itself, and not as the profile."""
    return _local_objects.get(subject.int_ptr) is subject


def _as_local(answer: Any) -> Any:
    """Replace each platform and device in a driver's answer by the one that does not pose."""
    if isinstance(answer, list):
        return list(map(_as_local, answer))
    if type(answer).__name__ in ("Platform", "Device"):
        return _local_objects.setdefault(answer.int_ptr, answer)
    return answer


def pose(cl: Any, profile: Mapping[str, Any]) -> None:
    """Patch the module `cl` to report the device of `profile`, for the rest of the process."""
    of_device = {name: value for name, value in profile.items() if name.isupper()}
    _answer_from(cl.Device, cl.device_info, of_device)
    _answer_from(cl.Platform, cl.platform_info, profile["platform"])
    cl.Device.ip_version_intel = profile.get("IP_VERSION_INTEL", 0)
    _list_devices_and_make_contexts(cl, profile["TYPE"])
    _keep_local_devices_local(cl.CommandQueue, cl.command_queue_info, "DEVICE")
    work_group_info = cl.Kernel.get_work_group_info
    of_kernels = {
        getattr(cl.kernel_work_group_info, name): profile["kernel"][name]
        for name in KERNEL_QUERIES
    }

    def kernel_info(kernel: Any, param: int, device: Any) -> Any:
        if param in of_kernels and not is_local(device):
            return of_kernels[param]
        return work_group_info(kernel, param, device)

    cl.Kernel.get_work_group_info = kernel_info


def _list_devices_and_make_contexts(cl: Any, posed_type: int) -> None:
    get_platforms, get_devices = cl.get_platforms, cl.Platform.get_devices
    make_context = cl.Context

    def list_devices(platform: Any, device_type: int = cl.device_type.ALL) -> Any:
        if is_local(platform):
            return _as_local(get_devices(platform, device_type))
        return get_devices(platform) if device_type & (posed_type | _DEFAULT_DEVICE) else []

    def context(devices: Any = None, properties: Any = None, dev_type: Any = None) -> Any:
        if dev_type is not None:
            platform = dict(properties or ()).get(cl.context_properties.PLATFORM)
            devices = list_devices(platform or get_platforms()[0], dev_type) or None
            dev_type = (
                None if devices else cl.device_type.CUSTOM
            )  # the driver's "not found"
        made = make_context(devices, properties, dev_type)
        _local_contexts.discard(made.int_ptr)  # a driver reuses handles
        if devices and all(map(is_local, devices)):
            _local_contexts.add(made.int_ptr)
        return made

    _keep_local_devices_local(cl.Context, cl.context_info, "DEVICES")
    cl.get_platforms = lambda: [*get_platforms(), *_as_local(get_platforms())]
    cl.Platform.get_devices = list_devices
    cl.Context = _stand_in(cl.Context, context)


def _keep_local_devices_local(kind: Any, names: Any, query: str) -> None:
    """Have a context or a queue that was made of local devices give those back."""
    plain, number = kind.get_info, getattr(names, query)

    def get_info(self: Any, param: int) -> Any:
        answer = plain(self, param)
        if param == number and getattr(self, "context", self).int_ptr in _local_contexts:
            return _as_local(answer)
        return answer

    kind.get_info = get_info
    setattr(kind, query.lower(), property(functools.partial(get_info, param=number)))


def _stand_in(kind: Any, make: Callable[..., Any]) -> Any:
    """Make a class that passes for `kind`, whose own constructor cannot be replaced."""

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
    """Have the class of platforms or of devices take its answers from a profile."""
    plain, equals = kind.get_info, kind.__eq__
    numbers = {name: getattr(names, name) for name in dir(names) if name.isupper()}
    by_number = {numbers[n.upper()]: v for n, v in answers.items() if n.upper() in numbers}
    # These lead to live objects, which only the local driver has.
    live = {numbers.get("PLATFORM"), numbers.get("PARENT_DEVICE")}

    def get_info(self: Any, param: int) -> Any:
        if is_local(self):
            return _as_local(plain(self, param))
        if param in by_number:
            return revived(by_number[param])
        # An unknown number raises what a driver does for a query that it lacks.
        return plain(self, param if param in live else 0)

    def is_the_same(self: Any, other: Any) -> bool:
        is_one_handle = isinstance(other, kind) and equals(self, other)
        return is_one_handle and is_local(self) == is_local(other)

    kind.get_info, kind.__eq__ = get_info, is_the_same
    kind.__ne__ = lambda self, other: not is_the_same(self, other)
    for name, number in numbers.items():
        setattr(kind, name.lower(), property(functools.partial(get_info, param=number)))
