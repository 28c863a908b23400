"""The child's side: does the task in request.json, and writes answer.json."""

from __future__ import annotations

import base64
import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..project.programs import Launch
from ..runtime.opencl import driver
from ..runtime.opencl.devices import describe
from ..runtime.source.compilable import compilable
from ..runtime.source.options import Options
from ..runtime.store.entries import Artifact
from . import pocl, profile

# The errors that say something of a program, and not of the machine.
_VERDICTS = (cl.status_code.BUILD_PROGRAM_FAILURE, cl.status_code.INVALID_BUILD_OPTIONS)


def list_devices() -> object:
    return [describe(device).to_json() for device in _devices()]


def default_device() -> object:
    return describe(cl.create_some_context(interactive=False).devices[0]).to_json()


def device_profile() -> object:
    return profile.take(cl.create_some_context(interactive=False))


def compile_program(
    identity: Mapping[str, str], text: str, options: Any, launches: Sequence[Any], turn: int
) -> dict[str, Any] | None:
    context = _context(identity)

    def build() -> cl.Program:
        return driver.build_source(context, text, Options.of(*options))

    try:
        program = build()
    except cl.Error as error:
        if error.code != cl.status_code.BUILD_PROGRAM_FAILURE:
            raise  # not a verdict on the source
        return {"log": _build_log(error)}
    kernels = [kernel.function_name for kernel in program.all_kernels()]
    if describe(context.devices[0]).driver == "pocl":
        shapes = [Launch(k, tuple(g), tuple(size), o) for k, g, size, o in launches]
        binary = pocl.specialised_binary(context, program, build, shapes, turn)
        if binary is None:
            return None
    else:
        binary = program.binaries[0]
    return {"binary": base64.b64encode(binary).decode(), "kernels": kernels}


def compile_to_ptx(identity: Mapping[str, str], sources: Sequence[Any]) -> object:
    context = _context(identity)

    def build(declarations: str, text: str, options: Options) -> tuple[str, str]:
        whole = declarations + compilable(text, options, Path.cwd(), is_cwd=True)
        arguments = [*options.define_arguments(), *options.flags, "-I."]
        try:
            program = cl.Program(context, whole).build(arguments)
        except cl.Error as error:
            if error.code not in _VERDICTS:
                raise
            return "", _build_log(error)
        return program.binaries[0].rstrip(b"\0").decode(), ""

    return [build(before, text, Options.of(*options)) for before, text, options in sources]


def source_interface(identity: Mapping[str, str], text: str, options: Any) -> object:
    context = _context(identity)
    try:
        program = driver.build_source(context, text, Options.of(*options))
    except cl.Error as error:
        return _build_log(error)
    return _interface(program.all_kernels(), context.devices[0])


def artifact_interface(
    identity: Mapping[str, str], artifact: Mapping[str, Any], code: str
) -> object:
    context = _context(identity)
    entry, data = Artifact.from_json(artifact), base64.b64decode(code)
    try:
        if entry.format == "spirv":
            program = driver.load_spirv(context, context.devices, data, entry)
        else:
            program = driver.load_binaries(context, context.devices, [data], entry)
    except driver.RefusedError as error:
        return str(error)
    return _interface(program.all_kernels(), context.devices[0])


def _devices() -> Iterator[cl.Device]:
    # With no platform, or no device on one, OpenCL reports an error.
    with contextlib.suppress(cl.Error):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                yield from platform.get_devices()


def _context(identity: Mapping[str, str]) -> cl.Context:
    return cl.Context([next(d for d in _devices() if describe(d).identity == identity)])


def _build_log(error: Exception) -> str:
    """The compiler's own words, out of pyopencl's message."""
    log = str(error).partition(">:\n")[2].partition("\n(options: ")[0]
    return log.strip() or str(error)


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
