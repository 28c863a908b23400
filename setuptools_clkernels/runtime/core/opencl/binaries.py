"""Has a driver make a binary of a text. This runs in a child process, as drivers crash."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyopencl as cl

from ..source.options import Options
from ..store.entries import Launch
from . import driver, pocl
from .devices import describe


class Binary(NamedTuple):
    code: bytes
    kernels: list[str]


def all_devices() -> Iterator[cl.Device]:
    # With no platform, or no device on one, OpenCL reports an error.
    with contextlib.suppress(cl.Error):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                yield from platform.get_devices()


def context_for(identity: Mapping[str, str]) -> cl.Context:
    return cl.Context([next(d for d in all_devices() if describe(d).identity == identity)])


def make_binary(
    context: cl.Context, text: str, options: Options, launches: Sequence[Launch], turn: int
) -> Binary | None:
    """None: call again, in a new process with the same cache, for the next turn.

    Raises pyopencl's error if the driver refuses the text.
    """

    def build() -> cl.Program:
        return driver.build_source(context, text, options)

    program = build()
    kernels = [kernel.function_name for kernel in program.all_kernels()]
    if describe(context.devices[0]).driver != "pocl":
        return Binary(program.binaries[0], kernels)
    code = pocl.specialised_binary(context, program, build, launches, turn)
    return None if code is None else Binary(code, kernels)


def build_log(error: Exception) -> str:
    """The compiler's own words, out of pyopencl's message."""
    log = str(error).partition(">:\n")[2].partition("\n(options: ")[0]
    return log.strip() or str(error)
