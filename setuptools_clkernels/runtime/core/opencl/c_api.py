"""The few OpenCL calls that pyopencl lacks, or makes slow."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable
from functools import cache

_Pointer = ctypes.c_void_p
_CL_KERNEL_PROGRAM = 0x1194


@cache
def library() -> ctypes.CDLL | None:
    """The ICD loader that pyopencl uses, if it can be reached."""
    from pyopencl import _cl

    if ctypes.sizeof(_Pointer) != 8:
        return None  # 32-bit Windows has another calling convention
    try:
        # pyopencl may link a copy of its own. On Windows, a module does not lead to
        # the libraries that it uses, but its table of imports does.
        if sys.platform == "win32":
            from .windows import library_of

            found = library_of(_cl.__file__, b"clCreateKernel")
        else:
            found = ctypes.CDLL(_cl.__file__)
        found.clCreateKernel.restype = _Pointer
    except (OSError, AttributeError):
        return None
    return found


def device_uint(device: int, query: int) -> int:
    """Gives 0 where the query cannot be made."""
    return _query("clGetDeviceInfo", device, query, ctypes.c_uint32())


def program_of(kernel: int) -> int:
    """pyopencl would retain it, which Intel's CPU driver refuses for a dropped program."""
    return _query("clGetKernelInfo", kernel, _CL_KERNEL_PROGRAM, ctypes.c_uint64())


def _query(
    function: str, handle: int, query: int, value: ctypes.c_uint32 | ctypes.c_uint64
) -> int:
    size = ctypes.c_size_t(ctypes.sizeof(value))
    arguments = _Pointer(handle), query, size, ctypes.byref(value), None
    opencl = library()
    return value.value if opencl and not getattr(opencl, function)(*arguments) else 0


def uncreatable_kernel(
    opencl: ctypes.CDLL, program: int, names: Iterable[str]
) -> str | None:
    """The first kernel that the driver cannot create, with the error code.

    For each new Kernel, pyopencl generates Python code and stores it on disk, which
    takes longer than loading the whole program.
    """
    status = ctypes.c_int32()
    for name in names:
        kernel = opencl.clCreateKernel(
            _Pointer(program), name.encode(), ctypes.byref(status)
        )
        if status.value or not kernel:
            return f"{name} (error {status.value})"
        opencl.clReleaseKernel(_Pointer(kernel))
    return None
