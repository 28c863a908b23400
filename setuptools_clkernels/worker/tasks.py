"""Does the tasks that the build needs of a driver, besides those of the loader's `tasks`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..runtime import driver, tasks
from ..runtime.driver import IP_VERSION_INTEL, describe, raw_info
from ..runtime.options import Options
from ..runtime.public import default_context
from ..runtime.source import compilable

_KERNEL_QUERIES = ("WORK_GROUP_SIZE", "PREFERRED_WORK_GROUP_SIZE_MULTIPLE")
# They tell one machine from another, and no program's text depends on them. They are
# saved as 0, or as empty.
_PRIVATE = ("UUID", "LUID", "PCI", "TOPOLOGY")


def main() -> None:
    tasks.main(
        list_devices=list_devices,
        default_device=default_device,
        device_profile=device_profile,
        compile_to_ptx=compile_to_ptx,
        source_interface=source_interface,
        artifact_interface=artifact_interface,
    )


def list_devices() -> object:
    return [driver.describe(device).to_json() for device in tasks.all_devices()]


def default_device() -> object:
    return driver.describe(default_context().devices[0]).to_json()


def device_profile() -> object:
    return _profile_of(default_context())


def compile_to_ptx(context: cl.Context, sources: Sequence[Any]) -> object:
    def build(declarations: str, text: str, options: Options) -> tuple[str, str]:
        whole = declarations + compilable(text, options, Path.cwd(), is_cwd=True)
        arguments = [*options.arguments(), "-I."]
        try:
            program = cl.Program(context, whole).build(arguments)
        except cl.Error as error:
            if error.code not in tasks.PROGRAM_ERRORS:
                raise
            return "", tasks.build_log(error)
        return program.binaries[0].rstrip(b"\0").decode(), ""

    return [build(before, text, Options.of(*options)) for before, text, options in sources]


def source_interface(context: cl.Context, text: str, options: Any) -> object:
    return _interface(driver.build_source(context, text, Options.of(*options)), context)


def artifact_interface(
    context: cl.Context, code: str, is_spirv: bool, flags: Any, kernels: Any
) -> object:
    data = bytes.fromhex(code)
    if is_spirv:
        program = driver.load_spirv(context, context.devices, data, flags, kernels)
    else:
        program = driver.load_binaries(context, context.devices, [data], flags, kernels)
    return _interface(program, context)


def _interface(program: cl.Program, context: cl.Context) -> object:
    return {
        kernel.function_name: {
            "argument count": kernel.num_args,
            "reqd_work_group_size": driver.required_size(kernel, context.devices[0]),
            "attributes": "".join(kernel.attributes.split()),
        }
        for kernel in program.all_kernels()
    }


def _profile_of(context: cl.Context) -> dict[str, Any]:
    """Ask the context's first device everything that pyopencl can."""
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
