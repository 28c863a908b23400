"""Does the tasks that `children` asks for, each in a process of its own."""

import contextlib
import json
import math
import os
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyopencl as cl

from . import driver
from .errors import ClKernelsError
from .options import Options
from .store import Launch

# The errors that say something of a program, and not of the machine.
VERDICTS = (cl.status_code.BUILD_PROGRAM_FAILURE, cl.status_code.INVALID_BUILD_OPTIONS)
OPEN_LAUNCHES = 16  # for each kernel
SMALL_GRID = 65535  # PoCL has other code for ranges that are narrower than this
_PROBE = """
kernel void probe(global ulong *size) {
    if (get_global_id(0) == 0 && get_global_id(1) == 0 && get_global_id(2) == 0)
        for (int axis = 0; axis < 3; axis++) size[axis] = get_local_size(axis);
}
"""


def main(**tasks: Callable[..., object]) -> None:
    """Do the task in the working folder's request.json, and write its answer.json.

    `tasks` are the functions that it may name, besides those of this module.
    """
    name, identity, arguments = json.loads(Path("request.json").read_bytes())
    tasks.update(make_binary=make_binary, try_binary=try_binary)
    devices = [d for d in all_devices() if driver.describe(d).identity == identity][:1]
    if identity and not devices:
        sys.exit("a new process does not find the device; check the variables that pick it")
    contexts = [cl.Context(devices)] if devices else []
    result = refusal = None
    try:
        result = tasks[name](*contexts, **arguments)
    except (ClKernelsError, cl.Error) as error:
        if isinstance(error, cl.Error) and error.code not in VERDICTS:
            raise
        refusal = build_log(error)
    Path("answer.json").write_bytes(json.dumps([result, refusal]).encode())


def all_devices() -> Iterator[cl.Device]:
    # With no platform, or no device on one, OpenCL reports an error.
    with contextlib.suppress(cl.Error):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                yield from platform.get_devices()


def build_log(error: Exception) -> str:
    """Take the compiler's own words out of pyopencl's message."""
    log = str(error).partition(">:\n")[2].partition("\n(options: ")[0]
    return log.strip() or str(error)


def make_binary(context: cl.Context, text: str, options: Any, launches: Any = ()) -> object:
    """Compile a text, and return its binary in hexadecimal, and its kernels' names."""
    build = partial(driver.build_source, context, text, Options.of(*options))
    program = build()
    kernels = [kernel.function_name for kernel in program.all_kernels()]
    if driver.describe(context.devices[0]).driver != "pocl":
        return program.binaries[0].hex(), kernels
    binary = _pocl_binary(context, program, build, list(map(Launch.from_json, launches)))
    return None if binary is None else (binary.hex(), kernels)


def try_binary(context: cl.Context, binary: str, flags: Any, kernels: Any) -> bool:
    """Tell whether the driver takes a binary as it is. NVIDIA's now assembles and keeps it."""
    code = bytes.fromhex(binary)
    program = driver.load_binaries(context, context.devices, [code], flags, kernels)
    return not driver.was_recompiled(program, context.devices)


def _pocl_binary(
    context: cl.Context,
    program: cl.Program,
    build_again: Callable[[], cl.Program],
    launches: Sequence[Launch],
) -> bytes | None:
    """Build launch shapes into a PoCL binary. Gives None if another turn is needed.

    PoCL compiles each kernel again at its first launch with a new local size, unless the
    binary holds that shape. In one process it makes only one variant of a local size, so
    each kind of variant takes a turn, in a new process with the same cache.
    """
    kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
    wanted: dict[str, set[str]] = defaultdict(set)
    for launch in worth_building(launches):
        for name in [launch.kernel] if launch.kernel else kernels:
            if name in kernels:
                wanted[name] |= _shapes(context, kernels[name], launch)
    by_kind: dict[str, list[str]] = defaultdict(list)
    for shape in sorted(set().union(*wanted.values())):
        by_kind[shape.lstrip("0123456789-")].append(shape)
    if not by_kind:
        return program.binaries[0]
    turn = len(list(Path().glob("turn-*")))
    Path(f"turn-{turn}").touch()
    shapes = list(by_kind.values())[turn]
    os.environ["POCL_BINARY_SPECIALIZE_WG"] = ",".join(shapes)
    program.get_info(cl.program_info.BINARIES)
    del os.environ["POCL_BINARY_SPECIALIZE_WG"]
    # That made each shape for every kernel, and each one slows down loading.
    for name in kernels:
        for shape in set(shapes) - wanted[name]:
            for folder in Path("pocl").glob(f"*/*/{name}/{shape}"):
                shutil.rmtree(folder)
    return build_again().binaries[0] if turn + 1 == len(by_kind) else None


def worth_building(launches: Sequence[Launch]) -> Iterator[Launch]:
    """Leave out all but the largest launches of a sweep whose local size is left open."""
    open_sizes: Counter[str] = Counter()
    for launch in sorted(launches, key=lambda launch: -math.prod(launch.global_size)):
        open_sizes[launch.kernel] += not launch.local_size
        if launch.local_size or open_sizes[launch.kernel] <= OPEN_LAUNCHES:
            yield launch


def required_size(kernel: cl.Kernel, device: cl.Device) -> tuple[int, ...]:
    """Return the kernel's reqd_work_group_size, or zeros if it has none."""
    query = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    return tuple(cast("Sequence[int]", kernel.get_work_group_info(query, device)))


def _shapes(context: cl.Context, kernel: cl.Kernel, launch: Launch) -> set[str]:
    """Return the names under which PoCL looks for this launch's code."""
    device = context.devices[0]
    required = required_size(kernel, device)
    local = launch.local_size or (
        required if any(required) else _picked_size(context, launch)
    )
    local = (*local, 1, 1)[:3]
    if np.prod(local) > device.max_work_group_size or (any(required) and local != required):
        return set()  # it could not be launched so
    name = "-".join(map(str, local)) + ("" if launch.has_offset else "-goffs0")
    if not launch.global_size:
        return {name, f"{name}-smallgrid"}
    return {f"{name}-smallgrid" if max(launch.global_size) < SMALL_GRID else name}


def _picked_size(context: cl.Context, launch: Launch) -> tuple[int, ...]:
    """Find out the local size that PoCL picks here when the caller leaves it open."""
    size = np.ones(3, np.uint64)
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, size.nbytes)
    cl.Program(context, _PROBE).build().probe(queue, launch.global_size, None, buffer)
    cl.enqueue_copy(queue, size, buffer)
    return tuple(map(int, size))
