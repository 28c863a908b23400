"""Makes pyopencl report a profile's device, while a local driver does the work.

Each platform is listed twice, because a real machine often has a CPU device beside its
GPU. The first copy *poses*: it answers queries from the profile. The second copy is
*local*: it answers as the real driver does. Both copies have the same OpenCL handle, so
only the identity of the Python objects tells them apart. A context that was made for local
devices is local too, and so are its queues, programs and kernels.

This module also runs in the command's Python, so it may import only `runtime`, the
standard library and pyopencl.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

KERNEL_QUERIES = ("WORK_GROUP_SIZE", "PREFERRED_WORK_GROUP_SIZE_MULTIPLE")
_CL_DEVICE_TYPE_DEFAULT = 1
_UNKNOWN_QUERY = 0  # no driver knows this query
# To rank devices, silx counts a CPU's core as four compute units of an Intel GPU.
_WEIGHT_OF_CPU_CORE = 4
# How a profile's file spells one of pyopencl's NameVersion objects.
_NAME_VERSION = re.compile(r"NameVersion\(name='(.*)', version=(\w+)\)")

# The one Python object of each local platform and device, by OpenCL handle.
_local_objects: dict[int, Any] = {}
# The handles of the contexts that have only local devices.
_local_contexts: set[int] = set()


class NameVersion(NamedTuple):
    """Stands in for pyopencl's class of the same name: an extension or a feature."""

    name: str
    version: int


def to_pyopencl_value(value: Any) -> Any:
    """Convert a value from a profile's JSON file to the value that pyopencl would return."""
    if isinstance(value, list):
        return [to_pyopencl_value(item) for item in value]
    match = _NAME_VERSION.fullmatch(str(value))
    if match:
        return NameVersion(name=match[1], version=int(match[2], 0))
    return value


def is_local(subject: Any) -> bool:
    """Tell whether a platform or a device is the local copy, and not the posing one."""
    return _local_objects.get(subject.int_ptr) is subject


def pose(cl: Any, profile: Mapping[str, Any]) -> None:
    """Patch the module `cl` to report the device of `profile`, for the rest of the process."""
    device_answers = {name: value for name, value in profile.items() if name.isupper()}
    _patch_queries(cl.Device, cl.device_info, device_answers)
    _patch_queries(cl.Platform, cl.platform_info, profile["platform"])
    _patch_equality(cl.Device)
    _patch_equality(cl.Platform)
    _patch_ip_version(cl, profile.get("IP_VERSION_INTEL", 0))
    _rank_local_cpus_last(cl, profile)
    _keep_local_devices_local(cl)
    _patch_sub_devices(cl)
    _patch_listing_and_contexts(cl, profile["TYPE"])
    _patch_kernel_queries(cl, profile["kernel"])


def _as_local(answer: Any) -> Any:
    """Replace each platform and device in a driver's answer with its local copy."""
    if isinstance(answer, list):
        return [_as_local(item) for item in answer]
    if type(answer).__name__ in ("Platform", "Device"):
        return _local_objects.setdefault(answer.int_ptr, answer)
    return answer


def _patch_queries(cl_class: Any, queries: Any, answers: Mapping[str, Any]) -> None:
    """Make the posing objects of `cl.Platform` or `cl.Device` answer from a profile.

    `queries` is pyopencl's class of query numbers, such as `cl.device_info`.
    """
    real_get_info = cl_class.get_info
    numbers = {name: getattr(queries, name) for name in dir(queries) if name.isupper()}
    answers_by_number = {}
    for name, answer in answers.items():
        if name.upper() in numbers:
            answers_by_number[numbers[name.upper()]] = answer
    # These queries return OpenCL objects, which only the local driver can make.
    object_queries = {numbers.get("PLATFORM"), numbers.get("PARENT_DEVICE")}

    def get_info(self: Any, param: int) -> Any:
        if is_local(self):
            return _as_local(real_get_info(self, param))
        if param in answers_by_number:
            return to_pyopencl_value(answers_by_number[param])
        if param in object_queries:
            return real_get_info(self, param)
        # Raise the error that a driver gives for a query that it does not support.
        return real_get_info(self, _UNKNOWN_QUERY)

    cl_class.get_info = get_info
    for name, number in numbers.items():
        setattr(cl_class, name.lower(), _query_property(get_info, number))


def _query_property(get_info: Callable[..., Any], number: int) -> property:
    """Return a property that asks one query, as `device.name` does."""
    return property(functools.partial(get_info, param=number))


def _patch_equality(cl_class: Any) -> None:
    """Make the posing copy of a platform or a device compare unequal to the local copy."""
    real_equals = cl_class.__eq__

    def equals(self: Any, other: Any) -> bool:
        has_same_handle = isinstance(other, cl_class) and real_equals(self, other)
        return has_same_handle and is_local(self) == is_local(other)

    def differs(self: Any, other: Any) -> bool:
        return not equals(self, other)

    cl_class.__eq__ = equals
    cl_class.__ne__ = differs


def _patch_ip_version(cl: Any, ip_version: int) -> None:
    """Answer Intel's query for a GPU's version, which pyopencl lacks, for posing devices.

    The answer 0 makes the loader ask the driver.
    """
    cl.Device.ip_version_intel = property(lambda self: 0 if is_local(self) else ip_version)


def _rank_local_cpus_last(cl: Any, profile: Mapping[str, Any]) -> None:
    """Lower the clock that a local CPU reports, if it would look faster than the posing GPU.

    Packages choose the device with the most compute units times clock. A workstation's CPU
    would beat a laptop's GPU, and the command would build nothing for the profile.
    """
    gpu_speed = profile.get("MAX_COMPUTE_UNITS", 0) * profile.get("MAX_CLOCK_FREQUENCY", 0)
    if not gpu_speed or not profile["TYPE"] & cl.device_type.GPU:
        return
    clock_query = cl.device_info.MAX_CLOCK_FREQUENCY
    unlimited_get_info = cl.Device.get_info

    def get_info(self: Any, param: int) -> Any:
        answer = unlimited_get_info(self, param)
        if param == clock_query and is_local(self) and self.type & cl.device_type.CPU:
            weight = _WEIGHT_OF_CPU_CORE * self.max_compute_units
            return min(answer, (gpu_speed - 1) // weight)
        return answer

    cl.Device.get_info = get_info
    cl.Device.max_clock_frequency = _query_property(get_info, clock_query)


def _keep_local_devices_local(cl: Any) -> None:
    """Make a local context, its queues and its programs report local devices."""
    get_info = _keep_answers_local(cl.Context, context_query=None)
    cl.Context.devices = _query_property(get_info, cl.context_info.DEVICES)

    get_info = _keep_answers_local(cl.CommandQueue, cl.command_queue_info.CONTEXT)
    cl.CommandQueue.device = _query_property(get_info, cl.command_queue_info.DEVICE)

    # `cl.Program` passes its queries on to this class, and so do the loader's patches.
    _keep_answers_local(cl._cl._Program, cl.program_info.CONTEXT)


def _keep_answers_local(cl_class: Any, context_query: int | None) -> Callable[..., Any]:
    """Make the objects of a local context answer with local devices.

    `context_query` asks an object for its context, and is None if the object is a context.
    Return the new `get_info` of `cl_class`.
    """
    real_get_info = cl_class.get_info

    def get_info(self: Any, param: int) -> Any:
        answer = real_get_info(self, param)
        context = self if context_query is None else real_get_info(self, context_query)
        if context.int_ptr in _local_contexts:
            return _as_local(answer)
        return answer

    cl_class.get_info = get_info
    return get_info


def _patch_sub_devices(cl: Any) -> None:
    """Make the parts of a local device local."""
    real_create_sub_devices = cl.Device.create_sub_devices

    def create_sub_devices(device: Any, properties: Any) -> Any:
        parts = real_create_sub_devices(device, properties)
        return _as_local(parts) if is_local(device) else parts

    cl.Device.create_sub_devices = create_sub_devices


def _patch_listing_and_contexts(cl: Any, profile_type: int) -> None:
    """List each platform twice, and find the posing devices by the profile's device type."""
    real_get_platforms = cl.get_platforms
    real_get_devices = cl.Platform.get_devices
    real_context_class = cl.Context

    def get_platforms() -> list[Any]:
        posing = real_get_platforms()
        local = _as_local(real_get_platforms())
        return [*posing, *local]

    def get_devices(platform: Any, device_type: int = cl.device_type.ALL) -> Any:
        if is_local(platform):
            return _as_local(real_get_devices(platform, device_type))
        if device_type & (profile_type | _CL_DEVICE_TYPE_DEFAULT):
            return real_get_devices(platform)
        return []

    def make_context(
        devices: Any = None, properties: Any = None, dev_type: Any = None
    ) -> Any:
        platform = dict(properties or ()).get(cl.context_properties.PLATFORM)
        if devices is None and dev_type is None and platform and is_local(platform):
            dev_type = cl.device_type.DEFAULT  # pyopencl's own default
        if dev_type is not None:
            devices = get_devices(platform or real_get_platforms()[0], dev_type)
            dev_type = None
            if not devices:
                # Ask for a type that the driver lacks, so that it raises its own error.
                devices = None
                dev_type = cl.device_type.CUSTOM
        context = real_context_class(devices, properties, dev_type)
        _local_contexts.discard(context.int_ptr)  # a driver reuses handles
        if devices and all(is_local(device) for device in devices):
            _local_contexts.add(context.int_ptr)
        return context

    cl.get_platforms = get_platforms
    cl.Platform.get_devices = get_devices
    cl.Context = _stand_in_class(real_context_class, make_context)


def _stand_in_class(real_class: Any, constructor: Callable[..., Any]) -> Any:
    """Return a class that behaves like `real_class`, but calls `constructor` to make objects.

    The constructors of pyopencl's extension classes cannot be replaced directly.
    """

    class Forwarding(type):
        def __new__(cls, name: str, bases: tuple[type, ...], members: Any) -> Any:
            if not bases:  # the stand-in itself
                return super().__new__(cls, name, bases, members)
            # A subclass of the stand-in becomes a subclass of the real class.
            real_bases = [real_class if isinstance(base, cls) else base for base in bases]
            return type(real_class)(name, tuple(real_bases), members)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return constructor(*args, **kwargs)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real_class)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real_class, name)

    return Forwarding(real_class.__name__, (), {})


def _patch_kernel_queries(cl: Any, answers: Mapping[str, int]) -> None:
    """Make kernels report the profile's work-group sizes for a posing device."""
    real_get_work_group_info = cl.Kernel.get_work_group_info
    answers_by_number = {
        getattr(cl.kernel_work_group_info, name): answers[name] for name in KERNEL_QUERIES
    }

    def get_work_group_info(kernel: Any, param: int, device: Any) -> Any:
        if param in answers_by_number and not is_local(device):
            return answers_by_number[param]
        return real_get_work_group_info(kernel, param, device)

    cl.Kernel.get_work_group_info = get_work_group_info
