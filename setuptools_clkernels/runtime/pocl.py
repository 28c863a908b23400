"""Makes a PoCL binary that holds code for the given launches, and for nothing else.

PoCL compiles a kernel at its first launch with each *shape*, which is mainly the local
size, unless the binary already holds code for that shape. A request for a binary makes it
compile every kernel for a generic shape too, which is slow and which no launch uses.

PoCL skips code whose file is in its cache. So we put a *placeholder* there for each
kernel's generic code. The final binary gets only files that were compiled for a launch.
"""

import contextlib
import ctypes
import math
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyopencl as cl

from . import driver
from .options import Options
from .pocl_binary import Binary, Kernel, UnknownFormatError
from .runner import POCL_CACHE, step
from .store import Launch

MOST_OPEN_LAUNCHES = 16  # for each kernel, of launches that leave the local size to PoCL
SMALL_GRID = 65535  # PoCL has separate code for ranges that are narrower than this
_GENERIC = "0-0-0"  # the name of the generic shape
_SHAPE_VARIABLE = "POCL_BINARY_SPECIALIZE_WG"
_SHAPE_LENGTH = 64  # more than the name of any shape has
_PROBE = """
kernel void probe(global ulong *size) {
    if (get_global_id(0) == 0 && get_global_id(1) == 0 && get_global_id(2) == 0)
        for (int axis = 0; axis < 3; axis++) size[axis] = get_local_size(axis);
}
"""


def binary_for(
    context: cl.Context, program: cl.Program, launches: Sequence[Launch]
) -> bytes:
    """Return the binary of a program that was just built, with these launches built in.

    PoCL's cache must hold no other program.
    """
    kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
    folders = [file.parent for file in POCL_CACHE.glob("*/*/program.bc")]
    try:
        placeholder = _placeholder(context, tuple(kernels))
    except UnknownFormatError:
        return _ask_for_binary(program)  # we could not take placeholders out of it
    for folder in folders:
        for name in kernels:
            _write_placeholder(folder, name, placeholder)
    binary = Binary.parse(_ask_for_binary(program))

    records = []
    for record in binary.kernels:
        files: dict[str, bytes] = {}
        for shape in _shapes_of(context, kernels[record.name], launches):
            with step(f"compiling the kernel {record.name}"):
                files |= _compile(context, binary, record, shape, placeholder)
        records.append(record._replace(files=files))
    return binary._replace(kernels=records).to_bytes()


def empty_cache() -> None:
    """Delete each program from this process's cache of PoCL's."""
    for folder in POCL_CACHE.glob("??"):
        shutil.rmtree(folder, ignore_errors=True)


@cache  # PoCL would not write the same code twice
def _placeholder(context: cl.Context, kernels: tuple[str, ...]) -> bytes:
    """Make a shared library that PoCL accepts as the code of each of `kernels`."""
    # PoCL only looks up a symbol. Ours are data, so a launch could never pass unnoticed.
    symbols = "".join(rf".comm \"_pocl_kernel_{name}_workgroup\", 1\n" for name in kernels)
    text = f'kernel void clkernels_placeholder() {{ __asm__ volatile("{symbols}"); }}'
    program = driver.build_source(context, text, Options())
    (record,) = Binary.parse(_ask_for_binary(program)).kernels
    return next(
        code for path, code in record.files.items() if path.endswith((".so", ".dll"))
    )


def _write_placeholder(folder: Path, kernel: str, placeholder: bytes) -> None:
    file = folder / kernel / _GENERIC / f"{kernel}.so"
    with contextlib.suppress(OSError):  # the name may be too long, which only costs time
        file.parent.mkdir(parents=True)
        file.write_bytes(placeholder)


def _compile(
    context: cl.Context, binary: Binary, record: Kernel, shape: str, placeholder: bytes
) -> dict[str, bytes]:
    """Compile one kernel for one shape, and return the files for its record."""
    # PoCL remembers what it compiled by the name of the folder, so that must be new.
    name = _new_folder_name()
    folder = POCL_CACHE / name
    if shape != _GENERIC:
        _write_placeholder(folder, record.name, placeholder)
    alone = binary.in_folder(name)._replace(kernels=[record._replace(files={})])
    program = driver.load_binaries(context, context.devices, [alone.to_bytes()], ())
    _request_shape(context, shape)
    _ask_for_binary(program)
    _request_shape(context, "")
    return {
        f"/{file.relative_to(folder).as_posix()}": file.read_bytes()
        for file in folder.glob(f"*/{shape}/*")
    }


def _request_shape(context: cl.Context, shape: str) -> None:
    """Set the shape that PoCL compiles besides the generic one, when asked for a binary."""
    value = shape.ljust(_SHAPE_LENGTH, ",")  # a list, in which PoCL skips empty items
    os.environ[_SHAPE_VARIABLE] = value
    # An old PoCL reads a variable only once, so we update its copy, which has the same length.
    copy = _address_of_setting(context.devices[0].platform, _SHAPE_VARIABLE)
    if copy and len(ctypes.string_at(copy)) == len(value):
        ctypes.memmove(copy, value.encode(), len(value))


def _address_of_setting(platform: cl.Platform, name: str) -> int | None:
    """Return where PoCL keeps the value of a variable, or None if we cannot tell."""
    if os.name != "posix":
        return None
    # A platform's handle points into its driver's library. The first field names that file.
    found = (ctypes.c_char_p * 4)()
    try:
        ctypes.CDLL(None).dladdr(ctypes.c_void_p(platform.int_ptr), found)
        if not (file := found[0]):
            return None
        get_setting = ctypes.CDLL(os.fsdecode(file)).pocl_get_string_option
    except (OSError, AttributeError):
        return None
    get_setting.restype = ctypes.c_void_p
    address: int | None = get_setting(name.encode(), None)
    return address


def _new_folder_name() -> str:
    digits = os.urandom(20).hex()
    return f"{digits[:2]}/{digits[3:]}"


def _ask_for_binary(program: cl.Program) -> bytes:
    # PoCL compiles in this first query. Through pyopencl it would block our other thread,
    # which must notice if the parent process ends.
    driver.raw_info("clGetProgramInfo", program.int_ptr, cl.program_info.BINARY_SIZES)
    return program.binaries[0]


def worth_building(launches: Sequence[Launch]) -> Iterator[Launch]:
    """Yield each launch that gives a local size, and each kernel's largest of the others."""
    open_launches: Counter[str] = Counter()
    for launch in sorted(launches, key=lambda launch: -math.prod(launch.global_size)):
        if not launch.local_size:
            open_launches[launch.kernel] += 1
        if launch.local_size or open_launches[launch.kernel] <= MOST_OPEN_LAUNCHES:
            yield launch


def _shapes_of(
    context: cl.Context, kernel: cl.Kernel, launches: Sequence[Launch]
) -> list[str]:
    """Return the shapes for which the launches would make PoCL compile this kernel."""
    shapes = set()
    for launch in worth_building(launches):
        if launch.kernel in ("", kernel.function_name):
            shapes |= _shape_names(context, kernel, launch)
    if shapes and os.environ.get("POCL_WORK_GROUP_SPECIALIZATION") == "0":
        return [_GENERIC]
    return sorted(shapes)


def _shape_names(context: cl.Context, kernel: cl.Kernel, launch: Launch) -> set[str]:
    """Return the names under which PoCL looks for the code of a launch."""
    device = context.devices[0]
    required = driver.required_size(kernel, device)
    local = launch.local_size
    if not local:
        local = required if any(required) else _picked_size(context, launch.global_size)
    local = (*local, 1, 1)[:3]
    is_too_large = math.prod(local) > device.max_work_group_size
    if is_too_large or (any(required) and local != required):
        return set()  # such a launch would fail
    name = "-".join(map(str, local)) + ("" if launch.has_offset else "-goffs0")
    if not launch.global_size:
        return {name, f"{name}-smallgrid"}
    return {f"{name}-smallgrid" if max(launch.global_size) < SMALL_GRID else name}


@cache
def _picked_size(context: cl.Context, global_size: tuple[int, ...]) -> tuple[int, ...]:
    """Find out which local size PoCL picks on this machine if the caller gives none."""
    size = np.ones(3, np.uint64)
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, size.nbytes)
    cl.Program(context, _PROBE).build().probe(queue, global_size, None, buffer)
    cl.enqueue_copy(queue, size, buffer)
    return tuple(map(int, size))
