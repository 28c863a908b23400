"""The child's side: the tasks that the build needs, besides those of the loader's `child`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..runtime import child, driver
from ..runtime.errors import NO_DEVICE_REMEDY, RefusedError
from ..runtime.options import Options
from ..runtime.source import compilable
from . import profile


def main() -> None:
    child.main(
        list_devices=list_devices,
        default_device=default_device,
        device_profile=device_profile,
        compile_to_ptx=compile_to_ptx,
        source_interface=source_interface,
        artifact_interface=artifact_interface,
    )


def list_devices() -> object:
    return [driver.describe(device).to_json() for device in child.all_devices()]


def default_device() -> object:
    return driver.describe(_default_context().devices[0]).to_json()


def device_profile() -> object:
    return profile.take(_default_context())


def _default_context() -> cl.Context:
    try:
        return cl.create_some_context(interactive=False)
    except (cl.Error, RuntimeError) as error:
        raise RefusedError(f"no device can be used ({error}). {NO_DEVICE_REMEDY}") from None


def compile_to_ptx(context: cl.Context, sources: Sequence[Any]) -> object:
    def build(declarations: str, text: str, options: Options) -> tuple[str, str]:
        whole = declarations + compilable(text, options, Path.cwd(), is_cwd=True)
        arguments = [*options.define_arguments(), *options.flags, "-I."]
        try:
            program = cl.Program(context, whole).build(arguments)
        except cl.Error as error:
            if error.code not in child.VERDICTS:
                raise
            return "", child.build_log(error)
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
            "reqd_work_group_size": child.required_size(kernel, context.devices[0]),
            "attributes": "".join(kernel.attributes.split()),
        }
        for kernel in program.all_kernels()
    }
