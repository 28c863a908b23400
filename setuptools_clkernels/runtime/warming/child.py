"""One step of warming, in a process of its own. `children` starts it and reads its files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..core.opencl import binaries, driver
from ..core.source.options import Options
from ..core.store.entries import Launch

_BINARY = Path("binary")


def build(context: cl.Context, text: str, options: Any, launches: Any, turn: int) -> object:
    """The names of the kernels, or None if PoCL needs another turn."""
    shapes = list(map(Launch.from_json, launches))
    if made := binaries.make_binary(context, text, Options.of(*options), shapes, turn):
        _BINARY.write_bytes(made.code)
    return made and made.kernels


def load(context: cl.Context, flags: list[str], kernels: list[str]) -> object:
    """Whether the driver takes the binary as it is. NVIDIA's now assembles and keeps it."""
    program = driver.load_binaries(
        context, context.devices, [_BINARY.read_bytes()], flags, kernels
    )
    return not driver.was_recompiled(program, context.devices)


def main() -> None:
    step, identity, arguments = json.loads(Path("request.json").read_bytes())
    context = binaries.context_for(identity)
    try:
        answer = {"result": (build if step == "build" else load)(context, **arguments)}
    except (cl.Error, driver.RefusedError) as error:
        answer = {"error": binaries.build_log(error)}
    Path("answer.json").write_bytes(json.dumps(answer).encode())
