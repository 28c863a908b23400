"""Does what a `runner.Runner` asks for. This module runs in the child process."""

import contextlib
import json
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import pyopencl as cl

from . import driver, pocl_compiler
from .device import Device
from .errors import ClKernelsError
from .options import Options
from .runner import ANSWER, REQUEST
from .store import Launch

# These errors are about a program. Any other is about the machine.
PROGRAM_ERRORS = (
    cl.status_code.BUILD_PROGRAM_FAILURE,
    cl.status_code.INVALID_BUILD_OPTIONS,
)


def main(**more_tasks: Callable[..., object]) -> None:
    """Answer the parent's requests until it ends this process.

    A task is a function of this module, or one of `more_tasks`.
    """
    tasks = dict(more_tasks, make_binary=make_binary, try_binary=try_binary)
    requests = _listen_to_parent()
    while requests.get():
        answer = _run_task(tasks, *json.loads(REQUEST.read_bytes()))
        pocl_compiler.empty_cache()
        unfinished = ANSWER.with_suffix(".part")
        unfinished.write_bytes(json.dumps(answer).encode())
        unfinished.replace(ANSWER)


def _listen_to_parent() -> "queue.SimpleQueue[bytes]":
    """Return a queue that gets an item for each request. Exit as soon as the parent is gone."""
    # On Windows, a library may hang as it loads if a thread is reading the standard input.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        while line := os.read(pipe, 1):
            requests.put(line)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    return requests


def _run_task(
    tasks: Mapping[str, Callable[..., object]], name: str, device: Any, arguments: Any
) -> tuple[object, str | None]:
    """Return a task's result, and the reason if the driver refused the program."""
    task = tasks[name]
    if device:
        task = partial(task, _context_for(Device.from_json(device)))
    try:
        return task(**arguments), None
    except (ClKernelsError, cl.Error) as error:
        if isinstance(error, cl.Error) and error.code not in PROGRAM_ERRORS:
            raise
        return None, build_log(error)


@cache  # PoCL would load its built-in functions again for each new context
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
    options = Options.of(*options)
    program = driver.build_source(context, text, options)
    kernels = [kernel.function_name for kernel in program.all_kernels()]
    device = driver.describe(context.devices[0])
    if device.driver == "pocl" and not device.is_gpu:
        launches = list(map(Launch.from_json, launches))
        binary = pocl_compiler.binary_for(context, program, options.flags, launches)
    else:
        binary = program.binaries[0]
    return binary.hex(), kernels


def try_binary(context: cl.Context, binary: str, flags: Any, kernels: Any) -> bool:
    """Tell whether the driver loads a binary without recompiling it.

    On NVIDIA the binary is PTX, so this also fills the driver's own cache.
    """
    code = bytes.fromhex(binary)
    program = driver.load_binaries(context, context.devices, [code], flags, kernels)
    return not driver.was_recompiled(program, context.devices)
