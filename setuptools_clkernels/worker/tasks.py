"""Implements the tasks that `worker.client` asks for. This module runs in the child process.

Arguments and results travel as JSON. The tasks that the loader also needs are in
`runtime.tasks`.
"""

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

_SAMPLE_KERNEL = "kernel void k(global int *x) { *x = 0; }"
_KERNEL_QUERIES = ("WORK_GROUP_SIZE", "PREFERRED_WORK_GROUP_SIZE_MULTIPLE")
# Queries with these words in their names identify one machine, and no program's text
# depends on them. A profile stores 0 or an empty value for them.
_PRIVATE_WORDS = ("UUID", "LUID", "PCI", "TOPOLOGY")


def main() -> None:
    """Run the tasks that the parent process asks for."""
    tasks.main(
        list_devices=list_devices,
        default_device=default_device,
        device_profile=device_profile,
        compile_to_ptx=compile_to_ptx,
        source_interface=source_interface,
        artifact_interface=artifact_interface,
    )


def list_devices() -> object:
    """Describe every OpenCL device of this machine."""
    return [describe(device).to_json() for device in tasks.all_devices()]


def default_device() -> object:
    """Describe the device that pyopencl picks by default."""
    return describe(default_context().devices[0]).to_json()


def device_profile() -> object:
    """Return the default device's answer to every query that pyopencl knows."""
    context = default_context()
    device = context.devices[0]
    kernel = cl.Program(context, _SAMPLE_KERNEL).build().k
    description = describe(device)

    profile: dict[str, Any] = {"taken on": f"{description}, {sys.platform}"}
    profile.update(_query_all(device, cl.device_info))
    if description.ip_version:
        profile["IP_VERSION_INTEL"] = raw_info(
            "clGetDeviceInfo", device.int_ptr, IP_VERSION_INTEL
        )
    profile["platform"] = _query_all(device.platform, cl.platform_info)
    profile["kernel"] = {}
    for name in _KERNEL_QUERIES:
        query = getattr(cl.kernel_work_group_info, name)
        profile["kernel"][name] = kernel.get_work_group_info(query, device)
    return profile


def compile_to_ptx(context: cl.Context, sources: Sequence[Any]) -> object:
    """Compile each source with NVIDIA's driver, and return its PTX and its error log."""
    return [
        _compile_one_to_ptx(context, declarations, text, Options.of(*options))
        for declarations, text, options in sources
    ]


def source_interface(context: cl.Context, text: str, options: Any) -> object:
    """Build a text from source, and return the properties of its kernels."""
    program = driver.build_source(context, text, Options.of(*options))
    return _kernel_properties(program, context)


def artifact_interface(
    context: cl.Context, code: str, is_spirv: bool, flags: Any, kernels: Any
) -> object:
    """Load compiled code, given in hexadecimal, and return the properties of its kernels."""
    data = bytes.fromhex(code)
    if is_spirv:
        program = driver.load_spirv(context, context.devices, data, flags, kernels)
    else:
        program = driver.load_binaries(context, context.devices, [data], flags, kernels)
    return _kernel_properties(program, context)


def _compile_one_to_ptx(
    context: cl.Context, declarations: str, text: str, options: Options
) -> tuple[str, str]:
    """Return a program's PTX and an empty log, or empty PTX and the driver's error log."""
    whole_text = declarations + compilable(text, options, Path.cwd(), is_cwd=True)
    arguments = [*options.arguments(), "-I."]
    try:
        program = cl.Program(context, whole_text).build(arguments)
    except cl.Error as error:
        if error.code not in tasks.PROGRAM_ERRORS:
            raise
        return "", tasks.build_log(error)
    ptx = program.binaries[0].rstrip(b"\0").decode()
    return ptx, ""


def _kernel_properties(program: cl.Program, context: cl.Context) -> object:
    """Return the properties that `clkernels verify` compares, by kernel name."""
    return {
        kernel.function_name: {
            "argument count": kernel.num_args,
            "reqd_work_group_size": driver.required_size(kernel, context.devices[0]),
            "attributes": "".join(kernel.attributes.split()),
        }
        for kernel in program.all_kernels()
    }


def _query_all(subject: Any, queries: object) -> dict[str, Any]:
    """Ask a device or a platform each query in `queries`, and return the answers by name."""
    answers = {}
    for name in dir(queries):
        if not name.isupper():
            continue
        # Skip a query that the driver does not support, or whose answer cannot be stored.
        with contextlib.suppress(cl.Error, TypeError):
            answer = _to_json(subject.get_info(getattr(queries, name)))
            if any(word in name for word in _PRIVATE_WORDS):
                answer = type(answer)()  # 0, "" or []
            answers[name] = answer
    return answers


def _to_json(value: Any) -> object:
    """Convert a query's answer to JSON types. Raises TypeError for an OpenCL object."""
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if type(value).__name__ == "NameVersion":
        return f"NameVersion(name='{value.name}', version={value.version:#x})"
    if isinstance(value, int | str):
        return value
    raise TypeError(f"a profile cannot store a {type(value).__name__}")
