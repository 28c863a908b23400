"""Does what a `runner.Runner` asks for. This module runs in the child process."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyopencl as cl

from . import driver, pocl
from .device import Device
from .errors import ClKernelsError
from .options import Options
from .store import Launch

# These errors are about a program. Any other is about the machine.
PROGRAM_ERRORS = (
    cl.status_code.BUILD_PROGRAM_FAILURE,
    cl.status_code.INVALID_BUILD_OPTIONS,
)


def main(**more_tasks: Callable[..., object]) -> None:
    """Do the task in the working folder's request.json, and write answer.json there.

    The task is a function of this module, or one of `more_tasks`.
    """
    name, device, arguments = json.loads(Path("request.json").read_bytes())
    tasks = dict(more_tasks, make_binary=make_binary, try_binary=try_binary)
    task: Callable[..., object] = tasks[name]
    if device:
        task = partial(task, _context_for(Device.from_json(device)))
    result = None
    refusal = None
    try:
        result = task(**arguments)
    except (ClKernelsError, cl.Error) as error:
        if isinstance(error, cl.Error) and error.code not in PROGRAM_ERRORS:
            raise
        refusal = build_log(error)
    Path("answer.json").write_bytes(json.dumps([result, refusal]).encode())


def _context_for(wanted: Device) -> cl.Context:
    for device in all_devices():
        found = driver.describe(device)
        if found.identity == wanted.identity and found.variables == wanted.variables:
            return cl.Context([device])
    sys.exit("a new process does not find the device; check the variables that pick it")


def all_devices() -> Iterator[cl.Device]:
    # OpenCL reports an error if there is no platform, or no device on one.
    with contextlib.suppress(cl.Error):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                yield from platform.get_devices()


def build_log(error: Exception) -> str:
    """Extract the compiler's log from pyopencl's error message."""
    log = str(error).partition(">:\n")[2].partition("\n(options: ")[0]
    return log.strip() or str(error)


def make_binary(context: cl.Context, text: str, options: Any, launches: Any = ()) -> object:
    """Compile a text, and return its binary in hexadecimal and the names of its kernels."""
    build = partial(driver.build_source, context, text, Options.of(*options))
    program = build()
    kernels = [kernel.function_name for kernel in program.all_kernels()]
    if driver.describe(context.devices[0]).driver != "pocl":
        return program.binaries[0].hex(), kernels
    shapes = list(map(Launch.from_json, launches))
    binary = pocl.binary_with_shapes(context, program, build, shapes)
    return None if binary is None else (binary.hex(), kernels)


def try_binary(context: cl.Context, binary: str, flags: Any, kernels: Any) -> bool:
    """Tell whether the driver loads a binary without recompiling it.

    On NVIDIA the binary is PTX, so this also fills the driver's own cache.
    """
    code = bytes.fromhex(binary)
    program = driver.load_binaries(context, context.devices, [code], flags, kernels)
    return not driver.was_recompiled(program, context.devices)
