"""Runs inside the recorded command, and logs builds and launches as lines of JSON.

Like the loader, it may import only `runtime`, the standard library and pyopencl.
Whatever goes wrong here must not reach the command.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..runtime import seam
from ..runtime.core.errors import SourceError
from ..runtime.core.opencl import c_api, driver, internals
from ..runtime.core.opencl.devices import describe
from ..runtime.core.source import includes, sources
from ..runtime.core.source.identity import text_digest
from ..runtime.core.source.options import Options, parse
from ..runtime.origins import Origin
from . import substitutes
from .log import Log
from .posing import pose

_KEYS = "_clkernels_log_keys"  # of a program, while it is built


def watch(folder: Path, settings: Mapping[str, Any]) -> None:
    """Log into `folder`. `settings` are those that `observation` writes."""
    watcher = _Watcher(Log(folder), settings)
    if settings["profile"]:
        os.environ["CLKERNELS_FORMATS"] = "source"  # no other device's code for this driver
        pose(cl, json.loads(Path(settings["profile"]).read_bytes()))
    else:
        _watch_launches(cl, watcher)  # another device's launches are of no use
    seam.add_watcher(watcher)


def _watch_launches(cl: Any, watcher: _Watcher) -> None:
    plain_enqueue = cl.enqueue_nd_range_kernel

    def enqueue(*given: Any, **named: Any) -> Any:
        event = plain_enqueue(*given, **named)
        with contextlib.suppress(Exception):
            watcher.launched(*given, **named)
        return event

    # Calling a Kernel goes through the second of these.
    cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = enqueue


class _OfTheThread(threading.local):
    is_ours = False  # the build under way is the recorder's own
    declared = ""  # the key of the kernel that was last asked for by name


class _Watcher:
    def __init__(self, log: Log, settings: Mapping[str, Any]) -> None:
        self.log, self.settings = log, settings
        self.is_posing, self.has_built = bool(settings["profile"]), False
        self.keys: dict[int, str] = {}  # by the program's OpenCL handle
        self.thread = _OfTheThread()

    def before_build(self, program: cl.Program, options: Any) -> Any:
        """Log the program now, since the local driver may refuse it, or die of it."""
        if self.thread.is_ours:
            return options
        context, text = _source_of(program)
        try:
            event = _describe(text, internals.effective_options(context, options))
        except (SourceError, OSError, ValueError) as error:
            event = {"skipped": str(error), "text": text, "given": str(options)}
        key = text_digest(json.dumps(event))
        is_declared = driver.DECLARED in vars(program)
        vars(program)[_KEYS] = [key, *[self.thread.declared] * is_declared], options
        drivers = sorted({describe(device).driver for device in context.devices})
        folders = [str(Path.cwd()), sys.prefix]
        self.log.write(
            {
                **event,
                "key": key,
                "drivers": drivers,
                "folders": folders,
                "of_declared": is_declared,
            }
        )
        if not self.is_posing:
            return options
        if not self.has_built:  # a driver's start is no part of a program's time
            self.has_built = True
            with self._own_builds(), contextlib.suppress(cl.Error):
                driver.build_source(
                    context, f"kernel void start_{os.getpid()}() {{}}", Options()
                )
        return options and substitutes.local_options(options)

    def substitute(self, program: cl.Program) -> cl.Program | None:
        if self.thread.is_ours or not self.is_posing:
            return None
        (context, text), (_, given) = _source_of(program), vars(program)[_KEYS]
        with self._own_builds(), contextlib.suppress(SourceError, OSError, ValueError):
            options, folders = parse(internals.effective_options(context, given))
            main = [sources.from_memory(text)]
            whole = includes.expand(main, options, sources.search_disk(folders)).text
            return substitutes.substitute(context, whole, options, self.settings)
        return None

    @contextlib.contextmanager
    def _own_builds(self) -> Iterator[None]:
        self.thread.is_ours = True
        try:
            yield
        finally:
            self.thread.is_ours = False

    def after_build(
        self, program: cl.Program, found: Origin | None, seconds: float
    ) -> None:
        if self.thread.is_ours:
            return
        keys, _ = vars(program).pop(_KEYS)
        for key in keys:
            self.log.write({"key": key, "seconds": seconds})
        if found:
            with contextlib.suppress(Exception):
                self.keys[program.int_ptr] = keys[0]  # a driver reuses handles
                kernels = [name for name in program.kernel_names.split(";") if name]
                is_prebuilt = found.format != "source"
                self.log.write(
                    {"key": keys[0], "kernels": kernels, "prebuilt": is_prebuilt}
                )

    def declared(self, loader: str, name: str, options: Options, found: Origin) -> None:
        event = {"declared": name, "loader": loader, "options": options}
        self.thread.declared = key = text_digest(json.dumps(event))
        self.log.write({**event, "key": key, "prebuilt": found.format != "source"})

    def launched(
        self,
        queue: Any,
        kernel: Any,
        global_work_size: Sequence[int],
        local_work_size: Sequence[int] | None,
        global_work_offset: Sequence[int] | None = None,
        wait_for: Any = None,
        g_times_l: bool = False,
        allow_empty_ndrange: bool = False,
    ) -> None:
        """Takes the arguments of `enqueue_nd_range_kernel`."""
        if not (key := self.keys.get(c_api.program_of(kernel.int_ptr))):
            return
        sizes = [int(size) for size in global_work_size]
        local = [] if local_work_size is None else [int(size) for size in local_work_size]
        if g_times_l:
            sizes = [count * size for count, size in zip(sizes, local, strict=False)]
        launch = {
            "kernel": kernel.function_name,
            "global_size": sizes,
            "local_size": local,
            "has_offset": global_work_offset is not None and any(global_work_offset),
        }
        if sizes and all(sizes):
            self.log.write({"key": key, "launch": launch})


def _source_of(program: cl.Program) -> tuple[cl.Context, str]:
    unbuilt = internals.source_of(program)
    assert unbuilt  # the seam offers no other
    return unbuilt[0], sources.from_memory(unbuilt[1]).text


def _describe(text: str, effective_options: str) -> dict[str, Any]:
    options, folders = parse(effective_options)
    text.encode()  # no file can hold a lone surrogate
    if "\0" in text:
        raise SourceError("it holds NUL bytes")
    texts, found = includes.reached_files(text, options, sources.search_disk(folders))
    return {"options": options, "texts": texts, "includes": found}
