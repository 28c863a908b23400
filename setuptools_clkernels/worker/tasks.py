"""The child's side: does the task in request.json, and writes answer.json."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..runtime.core.opencl import driver, pocl
from ..runtime.core.opencl.binaries import all_devices, build_log, context_for, make_binary
from ..runtime.core.opencl.devices import describe
from ..runtime.core.source.compilable import compilable
from ..runtime.core.source.options import Options
from ..runtime.core.store.entries import Artifact, Launch
from . import profile

# The errors that say something of a program, and not of the machine.
_VERDICTS = (cl.status_code.BUILD_PROGRAM_FAILURE, cl.status_code.INVALID_BUILD_OPTIONS)


def list_devices() -> object:
    return [describe(device).to_json() for device in all_devices()]


def default_device() -> object:
    return describe(cl.create_some_context(interactive=False).devices[0]).to_json()


def device_profile() -> object:
    return profile.take(cl.create_some_context(interactive=False))


def compile_program(
    identity: Mapping[str, str], text: str, options: Any, launches: Sequence[Any], turn: int
) -> dict[str, Any] | None:
    shapes = list(map(Launch.from_json, launches))
    try:
        made = make_binary(context_for(identity), text, Options.of(*options), shapes, turn)
    except cl.Error as error:
        if error.code != cl.status_code.BUILD_PROGRAM_FAILURE:
            raise  # not a verdict on the source
        return {"log": build_log(error)}
    return made and {
        "binary": base64.b64encode(made.code).decode(),
        "kernels": made.kernels,
    }


def compile_to_ptx(identity: Mapping[str, str], sources: Sequence[Any]) -> object:
    context = context_for(identity)

    def build(declarations: str, text: str, options: Options) -> tuple[str, str]:
        whole = declarations + compilable(text, options, Path.cwd(), is_cwd=True)
        arguments = [*options.define_arguments(), *options.flags, "-I."]
        try:
            program = cl.Program(context, whole).build(arguments)
        except cl.Error as error:
            if error.code not in _VERDICTS:
                raise
            return "", build_log(error)
        return program.binaries[0].rstrip(b"\0").decode(), ""

    return [build(before, text, Options.of(*options)) for before, text, options in sources]


def source_interface(identity: Mapping[str, str], text: str, options: Any) -> object:
    context = context_for(identity)
    try:
        program = driver.build_source(context, text, Options.of(*options))
    except cl.Error as error:
        return build_log(error)
    return _interface(program.all_kernels(), context.devices[0])


def artifact_interface(
    identity: Mapping[str, str], artifact: Mapping[str, Any], code: str
) -> object:
    context = context_for(identity)
    entry, data = Artifact.from_json(artifact), base64.b64decode(code)
    try:
        if entry.format == "spirv":
            program = driver.load_spirv(context, context.devices, data, entry)
        else:
            program = driver.load_binaries(
                context, context.devices, [data], entry.build_flags, entry.kernels
            )
    except driver.RefusedError as error:
        return str(error)
    return _interface(program.all_kernels(), context.devices[0])


def _interface(kernels: Sequence[cl.Kernel], device: cl.Device) -> object:
    return {
        kernel.function_name: {
            "argument count": kernel.num_args,
            "reqd_work_group_size": pocl.required_size(kernel, device),
            "attributes": "".join(kernel.attributes.split()),
        }
        for kernel in kernels
    }


if __name__ == "__main__":
    tasks: list[Callable[..., object]] = [
        list_devices,
        default_device,
        device_profile,
        compile_program,
        compile_to_ptx,
        source_interface,
        artifact_interface,
    ]
    name, arguments = json.loads(Path("request.json").read_bytes())
    answer = {task.__name__: task for task in tasks}[name](**arguments)
    Path("answer.json").write_bytes(json.dumps(answer).encode())
