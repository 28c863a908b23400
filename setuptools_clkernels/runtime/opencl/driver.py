"""Hands code to the driver. Every use of pyopencl's private names is here."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..errors import ClKernelsError
from ..source.includes import compilable
from ..source.options import Options
from ..source.sources import escape_stray_bytes
from ..store.entries import Artifact
from . import c_api, spirv
from .devices import describe

if TYPE_CHECKING:
    import pyopencl as cl

Handle = Any  # the pyopencl._cl._Program inside a pyopencl.Program

_DECLARED = "_clkernels_declared"  # `clkernels record` leaves such programs out

# PoCL unpacks a binary into a folder that all loads of it share.
_unpacking = threading.Lock()


class RefusedError(ClKernelsError):
    """The driver would not take an artifact."""


def effective_options(context: cl.Context, options: str | Sequence[str] | None) -> str:
    """The option string that pyopencl would give the driver."""
    import pyopencl as cl

    return cl.Program._process_build_options(context, options)[0].decode()


def handle_of(program: cl.Program) -> Handle:
    return program._prg


def set_handle(program: cl.Program, handle: Handle) -> None:
    program._prg = handle
    program._build_duration_info = None


def source_of(program: object) -> tuple[cl.Context, str] | None:
    """The context and text of a program that was made from source."""
    context, text = vars(program).get("_context"), vars(program).get("_source")
    if isinstance(text, bytes):
        text = escape_stray_bytes(text.decode(errors="surrogateescape"))
    return (context, text) if context is not None and isinstance(text, str) else None


def is_declared(program: cl.Program) -> bool:
    return _DECLARED in vars(program)


def build_source(context: cl.Context, text: str, options: Options) -> cl.Program:
    """Build an expanded text as plain pyopencl would, its caches included."""
    import pyopencl as cl

    program = cl.Program(context, compilable(text, options))
    vars(program)[_DECLARED] = True
    program.build([*options.define_arguments(), *options.flags])
    return program


def load_binaries(
    context: cl.Context,
    devices: Sequence[cl.Device],
    binaries: Sequence[bytes],
    artifact: Artifact,
) -> Handle:
    binaries = [_retargeted(*pair) for pair in zip(binaries, devices, strict=True)]
    with _unpacking:
        return _load((context, list(devices), binaries), devices, artifact)


def load_spirv(
    context: cl.Context, devices: Sequence[cl.Device], module: bytes, artifact: Artifact
) -> Handle:
    module = spirv.fitted(module, map(describe, devices))
    return _load((context, module), devices, artifact)


def was_recompiled(handle: Handle, devices: Sequence[cl.Device]) -> bool:
    """Whether Intel's GPU driver dropped the native code for the SPIR-V inside it."""
    import pyopencl as cl

    return any(
        "recompiled from IR" in handle.get_build_info(device, cl.program_build_info.LOG)
        for device in devices
    )


def _retargeted(binary: bytes, device: cl.Device) -> bytes:
    # PTX for a GPU before Volta would keep that GPU's thread scheduling on a later
    # one, where a source build lets the threads of a warp advance separately.
    major = describe(device).compute_capability.partition(".")[0]
    if binary.startswith(b".version 6.3\n") and int(major or 0) >= 7:
        return binary.replace(b".target sm_50", b".target sm_70", 1)
    return binary


def _load(
    arguments: tuple[Any, ...], devices: Sequence[cl.Device], artifact: Artifact
) -> Handle:
    import pyopencl as cl

    try:
        handle = handle_of(cl.Program(*arguments))
        # Not build(): it adds source options, and warns of any text in the log.
        flags = " ".join(artifact.build_flags).encode()
        handle._build(options=flags, devices=list(devices))
        # AMD's driver loads the code only here.
        if opencl := c_api.library():
            failed = c_api.uncreatable_kernel(opencl, handle.int_ptr, artifact.kernels)
        else:
            created = {kernel.function_name for kernel in handle.all_kernels()}
            failed = min(set(artifact.kernels) - created, default=None)
    except cl.Error as error:
        raise RefusedError(f"the driver refused it: {error}") from None
    if failed:
        raise RefusedError(f"the driver refused to create its kernel {failed}")
    return handle
