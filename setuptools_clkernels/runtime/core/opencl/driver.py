"""Hands source, binaries and SPIR-V to the driver."""

from __future__ import annotations

import contextlib
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import ClKernelsError
from . import c_api, internals
from .devices import describe

if TYPE_CHECKING:
    import pyopencl as cl

    from ..source.options import Options
    from ..store.entries import Artifact

DECLARED = "_clkernels_declared"  # `clkernels record` leaves such programs out

# PoCL unpacks a binary into a folder that all loads of it share.
_unpacking = threading.Lock()


class RefusedError(ClKernelsError):
    """The driver would not take an artifact."""


def build_source(context: cl.Context, text: str, options: Options) -> cl.Program:
    """Build an expanded text as plain pyopencl would, its caches included."""
    import pyopencl as cl

    from ..source.compilable import SHARED_START, compilable

    with contextlib.ExitStack() as stack:
        folder = ""
        if text.startswith(SHARED_START):  # no other text needs a file
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="clkernels-"))
        program = cl.Program(context, compilable(text, options, Path(folder)))
        vars(program)[DECLARED] = True
        program.build([*options.define_arguments(), *options.flags])
    return program


def load_binaries(
    context: cl.Context,
    devices: Sequence[cl.Device],
    binaries: Sequence[bytes],
    flags: Sequence[str],
    kernels: Sequence[str] = (),
) -> cl.Program:
    """A program with a binary for each device of the context, built for `devices`.

    Raises RefusedError unless the driver builds it and creates each of `kernels`.
    """
    binaries = [_retargeted(*pair) for pair in zip(binaries, context.devices, strict=True)]
    with _unpacking:
        return _load((context, context.devices, binaries), devices, flags, kernels)


def load_spirv(
    context: cl.Context, devices: Sequence[cl.Device], module: bytes, artifact: Artifact
) -> cl.Program:
    from . import spirv

    module = spirv.fitted(module, map(describe, devices))
    program = _load((context, module), devices, artifact.build_flags, artifact.kernels)
    internals.complete(program, context)
    return program


def binaries_of(program: cl.Program, devices: Sequence[cl.Device]) -> list[bytes]:
    """A built program's binary for each of `devices`, or nothing."""
    import pyopencl as cl

    try:
        made = dict(zip(program.devices, program.binaries, strict=True))
    except cl.Error:
        return []
    binaries = [made.get(device, b"") for device in devices]
    return binaries if all(binaries) else []


def was_recompiled(program: cl.Program, devices: Sequence[cl.Device]) -> bool:
    """Whether Intel's GPU driver dropped the native code for the SPIR-V inside it."""
    import pyopencl as cl

    return any(
        "recompiled from IR" in program.get_build_info(device, cl.program_build_info.LOG)
        for device in devices
    )


def _retargeted(binary: bytes, device: cl.Device) -> bytes:
    # PTX for a GPU before Volta would keep that GPU's thread scheduling on a later
    # one, where a source build lets the threads of a warp advance separately.
    major = describe(device).compute_capability.partition(".")[0]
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
    import pyopencl as cl

    try:
        program = cl.Program(*arguments)
        internals.build_quietly(program, " ".join(flags), devices)
        if not kernels:
            return program
        # AMD's driver loads the code only here.
        if opencl := c_api.library():
            failed = c_api.uncreatable_kernel(opencl, program.int_ptr, kernels)
        else:
            created = {kernel.function_name for kernel in program.all_kernels()}
            failed = min(set(kernels) - created, default=None)
    except cl.Error as error:
        raise RefusedError(f"the driver refused it: {error}") from None
    if failed:
        raise RefusedError(f"the driver refused to create its kernel {failed}")
    return program
