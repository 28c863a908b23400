"""Asks a device everything that pyopencl can. This runs in the worker."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import pyopencl as cl

from ..runtime.driver import IP_VERSION_INTEL, describe, raw_info

_KERNEL_QUERIES = ("WORK_GROUP_SIZE", "PREFERRED_WORK_GROUP_SIZE_MULTIPLE")
# They tell one machine from another, and no program's text depends on them. They are
# saved as 0, or as empty.
_PRIVATE = ("UUID", "LUID", "PCI", "TOPOLOGY")


def take(context: cl.Context) -> dict[str, Any]:
    """The profile of the context's first device."""
    device = context.devices[0]
    kernel = cl.Program(context, "kernel void k(global int *x) { *x = 0; }").build().k
    queries = {name: getattr(cl.kernel_work_group_info, name) for name in _KERNEL_QUERIES}
    fields = _answers(device, cl.device_info)
    if describe(device).ip_version:
        fields["IP_VERSION_INTEL"] = raw_info(
            "clGetDeviceInfo", device.int_ptr, IP_VERSION_INTEL
        )
    return {
        "taken on": f"{describe(device)}, {sys.platform}",
        **fields,
        "platform": _answers(device.platform, cl.platform_info),
        "kernel": {n: kernel.get_work_group_info(q, device) for n, q in queries.items()},
    }


def _answers(subject: Any, queries: object) -> dict[str, Any]:
    answers = {}
    for name in filter(str.isupper, dir(queries)):
        with contextlib.suppress(cl.Error, TypeError):  # the device lacks the query
            answer = _plain(subject.get_info(getattr(queries, name)))
            is_private = any(word in name for word in _PRIVATE)
            answers[name] = type(answer)() if is_private else answer
    return answers


def _plain(value: Any) -> object:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if type(value).__name__ == "NameVersion":
        return f"NameVersion(name='{value.name}', version={value.version:#x})"
    if isinstance(value, int | str):
        return value
    raise TypeError("a live object")
