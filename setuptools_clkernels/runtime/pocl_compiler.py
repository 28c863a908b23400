"""Makes a PoCL binary that holds code for the given launches, and for nothing else.

A request for a binary makes PoCL compile every kernel for a generic shape, which is slow
and which launches do not use. It also compiles each requested shape for every kernel.

PoCL skips code whose file is in its cache. So we put a *placeholder* there for each
kernel's generic code, and compile each shape in a copy of the program that has one kernel.
The final binary gets only the files of those shapes.
"""

import contextlib
import ctypes
import os
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyopencl as cl

from . import driver
from .options import Options
from .pocl import GENERIC, shapes_of
from .pocl_binary import Binary, UnknownFormatError
from .runner import POCL_CACHE, step
from .store import Launch

_PREFERRED_MULTIPLE = cl.kernel_work_group_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE
_SHAPE_VARIABLE = "POCL_BINARY_SPECIALIZE_WG"
_SHAPE_LENGTH = 64  # more than the name of any shape has


def binary_for(
    context: cl.Context,
    program: cl.Program,
    flags: Sequence[str],
    launches: Sequence[Launch],
) -> bytes:
    """Return the binary of a program that was just built with `flags`, with these launches in it.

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
        kernel = kernels[record.name]
        files: dict[str, bytes] = {}
        alone = binary._replace(kernels=[record._replace(files={})])
        for shape in shapes_of(context, kernel, launches):
            with step(f"compiling the kernel {record.name}"):
                files |= _compile(context, alone, flags, shape, placeholder)
        multiple: Any = kernel.get_work_group_info(_PREFERRED_MULTIPLE, context.devices[0])
        records.append(record._replace(files=files).with_preferred_multiple(multiple))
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
    for path, code in record.files.items():
        if path.endswith((".so", ".dll")):
            return code
    raise UnknownFormatError


def _write_placeholder(folder: Path, kernel: str, placeholder: bytes) -> None:
    file = folder / kernel / GENERIC / f"{kernel}.so"
    with contextlib.suppress(OSError):  # the name may be too long, which only costs time
        file.parent.mkdir(parents=True)
        file.write_bytes(placeholder)


def _compile(
    context: cl.Context,
    binary: Binary,
    flags: Sequence[str],
    shape: str,
    placeholder: bytes,
) -> dict[str, bytes]:
    """Compile a binary's only kernel for one shape, and return the files for its record."""
    (record,) = binary.kernels
    # PoCL remembers what it compiled by the name of the folder, so that must be new.
    name = _new_folder_name()
    folder = POCL_CACHE / name
    if shape != GENERIC:
        _write_placeholder(folder, record.name, placeholder)
    data = binary.in_folder(name).to_bytes()
    program = driver.load_binaries(context, context.devices, [data], flags)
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
