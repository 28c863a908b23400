"""Calls the driver: to ask about a device, and to build source, binaries and SPIR-V."""

import contextlib
import ctypes
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pyopencl as cl

from . import internals
from .device import Device
from .errors import RefusedError
from .options import SOURCE_ONLY_FLAG, Options
from .source import SHARED_START, compilable
from .variables import variables_of

IP_VERSION_INTEL = 0x4250
# Queries of pyopencl's, each with the macro that a driver defines if the answer is true.
_QUERIED_FEATURES = {
    "image_support": "__IMAGE_SUPPORT__",
    "endian_little": "__ENDIAN_LITTLE__",
    "double_fp_config": "cl_khr_fp64",
}

# PoCL unpacks a binary into a folder that all loads of it share.
_unpacking = threading.Lock()


def describe(device: cl.Device) -> Device:
    """Describe a device, with the variables that are set for its driver right now."""
    answers = ask_device(device)
    variables = variables_of(answers.driver, is_gpu=answers.is_gpu)
    return answers._replace(variables=variables)


@lru_cache(maxsize=64)
def ask_device(device: cl.Device) -> Device:
    """Describe a device by its own answers alone."""

    def ask(query: str) -> Any:
        try:
            return getattr(device, query)
        except (cl.Error, AttributeError):
            return None  # this device or this pyopencl is older than the query

    features = set(device.extensions.split())
    features.update(name for query, name in _QUERIED_FEATURES.items() if ask(query))
    features.update(feature.name for feature in ask("opencl_c_features") or ())
    if device.profile == "EMBEDDED_PROFILE":
        features.add("__EMBEDDED_PROFILE__")
    capability = ""
    ip_version = ""
    if "cl_nv_device_attribute_query" in features:
        major = ask("compute_capability_major_nv")
        minor = ask("compute_capability_minor_nv")
        capability = f"{major}.{minor}"
    is_gpu = bool(device.type & cl.device_type.GPU)
    if is_gpu and "cl_intel_device_attribute_query" in features:
        # pyopencl lacks this query. A saved profile has its answer.
        number = ask("ip_version_intel")
        number = number or raw_info("clGetDeviceInfo", device.int_ptr, IP_VERSION_INTEL)
        ip_version = decode_ip_version(number)
    return Device(
        platform=device.platform.name,
        platform_version=device.platform.version,
        name=device.name.strip(),
        version=device.version,
        driver_version=device.driver_version,
        is_gpu=is_gpu,
        features=frozenset(features),
        address_bits=device.address_bits,
        il_version=ask("il_version") or "",
        vector_width=ask("native_vector_width_float") or 0,
        compute_capability=capability,
        ip_version=ip_version,
    )


def decode_ip_version(value: int) -> str:
    return f"{value >> 22}.{value >> 14 & 0xFF}.{value & 0x3F}" if value else ""


@contextlib.contextmanager
def source_program(
    context: cl.Context, text: str, options: Options
) -> Iterator[cl.Program]:
    """Make an unbuilt program from a text that has its headers written in.

    Build it inside the `with` block, since it may refer to a temporary file.
    """
    with contextlib.ExitStack() as stack:
        folder = ""
        if text.startswith(SHARED_START):  # no other text needs a file
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="clkernels-"))
        yield cl.Program(context, compilable(text, options, Path(folder)))


def cache_dir(options: Options) -> Any:
    """Return the argument `cache_dir` for pyopencl's source build with these options."""
    # pyopencl's cache holds binaries, which have no information on kernel arguments.
    return False if SOURCE_ONLY_FLAG in options.flags else None


def build_source(context: cl.Context, text: str, options: Options) -> cl.Program:
    """Build a text that has its headers written in, unseen by finders and watchers."""
    with source_program(context, text, options) as program:
        # A patched `build` then stands aside.
        internals.state_of(program).is_building = True
        program.build(options.arguments(), cache_dir=cache_dir(options))
    return program


def load_binaries(
    context: cl.Context,
    devices: Sequence[cl.Device],
    binaries: Sequence[bytes],
    flags: Sequence[str],
    kernels: Sequence[str] = (),
) -> cl.Program:
    """Make a program from a binary for each device of the context, and build it for `devices`.

    Raises RefusedError unless the driver builds it and creates each of `kernels`.
    """
    binaries = [_adapted(*pair) for pair in zip(binaries, context.devices, strict=True)]
    with _unpacking:
        return _load((context, context.devices, binaries), devices, flags, kernels)


def load_spirv(
    context: cl.Context,
    devices: Sequence[cl.Device],
    module: bytes,
    flags: Sequence[str],
    kernels: Sequence[str],
) -> cl.Program:
    """Make a program from SPIR-V. Raises RefusedError as `load_binaries` does."""
    program = _load((context, module), devices, flags, kernels)
    internals.add_missing_attributes(program, context)
    return program


def binaries_of(program: cl.Program, devices: Sequence[cl.Device]) -> list[bytes]:
    """Return a built program's binary for each of `devices`, or [] if any is missing."""
    try:
        made = dict(zip(program.devices, program.binaries, strict=True))
    except cl.Error:
        return []
    binaries = [made.get(device, b"") for device in devices]
    return binaries if all(binaries) else []


def was_recompiled(program: cl.Program, devices: Sequence[cl.Device]) -> bool:
    """Tell whether Intel's GPU driver rejected a binary, and compiled the SPIR-V inside it."""
    return any(
        "recompiled from IR" in program.get_build_info(device, cl.program_build_info.LOG)
        for device in devices
        if ask_device(device).driver == "intel"
    )


def required_size(kernel: cl.Kernel, device: cl.Device) -> tuple[int, ...]:
    """Return the kernel's reqd_work_group_size, or zeros if it has none."""
    query = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    sizes: Any = kernel.get_work_group_info(query, device)
    return tuple(sizes)


def program_handle_of(kernel: cl.Kernel) -> int:
    """Return the handle of a kernel's program, even if the Program object is gone."""
    # pyopencl would retain the program, which Intel's CPU driver then refuses.
    handle = raw_info("clGetKernelInfo", kernel.int_ptr, cl.kernel_info.PROGRAM)
    return handle or kernel.program.int_ptr


def raw_info(function: str, handle: int, query: int) -> int:
    """Ask the driver for a number through OpenCL's C API. Returns 0 if that fails."""
    if not (opencl := _library()):
        return 0
    value = ctypes.c_uint64()
    size = ctypes.c_size_t(ctypes.sizeof(value))
    ask = getattr(opencl, function)
    status = ask(ctypes.c_void_p(handle), query, size, ctypes.byref(value), None)
    return 0 if status else value.value


@cache
def _library() -> ctypes.CDLL | None:
    """Open OpenCL's C interface, if it can be reached."""
    if sys.maxsize < 2**32:
        return None  # 32-bit Windows has another calling convention
    # pyopencl's module leads to the libraries that it links, except on Windows. There the
    # system's own library serves, as it finds the driver through each handle.
    try:
        opencl = ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else cl._cl.__file__)
        opencl.clCreateKernel.restype = ctypes.c_void_p
    except (OSError, AttributeError):
        return None
    return opencl


def _adapted(binary: bytes, device: cl.Device) -> bytes:
    """Edit a binary's header where this device or process needs that."""
    # With its cache off, PoCL deletes a program's folder at its release, and any other
    # load that uses the folder then aborts. So each load gets a name of its own for it.
    if binary.startswith(b"poclbin") and os.environ.get("POCL_KERNEL_CACHE", "1") != "1":
        return re.sub(rb"(?<=/)[A-P]{16}", os.urandom(8).hex().encode(), binary, count=1)
    # PTX for a GPU before Volta would keep that GPU's thread scheduling on a later
    # one, where a source build lets the threads of a warp advance separately.
    major = ask_device(device).compute_capability.partition(".")[0]
    if binary.startswith(b".version ") and int(major or 0) >= 7:
        head, comma, rest = binary.partition(b",")
        if head.endswith((b".target sm_50", b".target sm_53")):
            return head[:-2] + b"70" + comma + rest
    return binary


def _load(
    arguments: tuple[Any, ...],
    devices: Sequence[cl.Device],
    flags: Sequence[str],
    kernels: Sequence[str],
) -> cl.Program:
    try:
        program = cl.Program(*arguments)
        internals.build_quietly(program, " ".join(flags), devices)
        for name in kernels:  # AMD's driver loads the code only here
            _create_kernel(program, name)
    except cl.Error as error:
        raise RefusedError(f"the driver refused it: {error}") from None
    return program


def _create_kernel(program: cl.Program, name: str) -> None:
    """Check that the driver can create a kernel. Raises RefusedError or pyopencl's error."""
    # For each new Kernel, pyopencl generates Python code and stores it on disk, which
    # takes longer than loading the whole program.
    if not (opencl := _library()):
        cl.Kernel(program, name)
        return
    status = ctypes.c_int32()
    handle = ctypes.c_void_p(program.int_ptr)
    kernel = opencl.clCreateKernel(handle, name.encode(), ctypes.byref(status))
    if status.value or not kernel:
        raise RefusedError(
            f"the driver refused to create its kernel {name} (error {status.value})"
        )
    opencl.clReleaseKernel(ctypes.c_void_p(kernel))
