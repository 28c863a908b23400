"""Runs inside the recorded command, and logs its builds and launches.

Like the loader, it may import only `runtime`, the standard library and pyopencl.
Whatever goes wrong here must not reach the command.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..runtime import driver, patch
from ..runtime.driver import describe
from ..runtime.errors import SourceError
from ..runtime.expansion import includes
from ..runtime.options import Options, parse
from ..runtime.shared import Origin
from ..runtime.source import from_memory, search_disk, text_digest
from . import posing, substitutes
from .log import Log

_LAST_BUILD = "_clkernels_last_build"  # of a program: its key in the log, and its options
_MOST_SECONDS_QUEUED = 2


def watch(log: Log, settings: Mapping[str, Any]) -> None:
    """Start to log this process's builds, by the `settings` that `observation` wrote."""
    log.describe_process()
    watcher = _Watcher(log, settings)
    if settings["profile"]:
        posing.pose(cl, json.loads(Path(settings["profile"]).read_bytes()))
    else:
        _watch_launches(cl, watcher)  # another device's launches are of no use
    patch.add_watcher(watcher)


def _watch_launches(cl: Any, watcher: _Watcher) -> None:
    plain_enqueue = cl.enqueue_nd_range_kernel

    def enqueue(*given: Any, **named: Any) -> Any:
        event = plain_enqueue(*given, **named)
        with contextlib.suppress(Exception):
            watcher.launched(event, *given, **named)
        return event

    # Calling a Kernel goes through the second of these.
    cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = enqueue


class _ThreadState(threading.local):
    is_ours = False  # the build under way is the recorder's own
    declared: object = None  # a kernel that was asked for by name, whose source comes next


class _Watcher:
    def __init__(self, log: Log, settings: Mapping[str, Any]) -> None:
        self.log, self.settings = log, settings
        self.is_posing, self.has_built = bool(settings["profile"]), False
        self.keys: dict[int, str] = {}  # by the program's OpenCL handle
        self.launches: set[str] = set()
        self.thread = _ThreadState()

    def before_build(self, program: cl.Program, options: Any) -> Any:
        """Log the program now, since the local driver may refuse it, or die of it."""
        context, text = _source_of(program)
        declared, self.thread.declared = self.thread.declared, None
        vars(program).pop(_LAST_BUILD, None)
        if self.thread.is_ours:
            return options
        if posing.is_local(context.devices[0]):
            self.log.write({"is_beside_the_profile": True})
            return options
        try:
            event = _describe(text, patch.effective_options(context, options))
        except (SourceError, OSError, ValueError) as error:
            event = {"skipped": str(error), "text": text, "given": str(options)}
        event["devices"] = [describe(device).to_json() for device in context.devices]
        key = text_digest(json.dumps([event, declared]))
        vars(program)[_LAST_BUILD] = key, options
        folders = [str(Path.cwd()), sys.prefix]
        self.log.write({**event, "key": key, "folders": folders, "declared": declared})
        # The start of a driver's compiler is no part of a program's time: any build pays it.
        if self.settings["is_timed"] and not self.has_built:
            self.has_built = True
            with self._own_builds(), contextlib.suppress(cl.Error):
                empty = f"kernel void start_{os.getpid()}() {{}}"
                driver.build_source(context, empty, Options())
        return substitutes.local_options(options) if self.is_posing and options else options

    def substitute(self, program: cl.Program) -> cl.Program | None:
        """Build the text with its headers written in, or else kernels that do nothing."""
        if not (self.is_posing and _LAST_BUILD in vars(program)):
            return None
        (context, text), (key, given) = _source_of(program), vars(program)[_LAST_BUILD]
        with self._own_builds(), contextlib.suppress(SourceError, OSError, ValueError):
            options, folders = parse(patch.effective_options(context, given))
            whole = includes.expand([from_memory(text)], options, search_disk(folders)).text
            if built := substitutes.build_as_written(context, whole, options):
                return built
            if built := substitutes.build_empty(context, whole, options, self.settings):
                self.log.write({"key": key, "is_emptied": True})
                return built
        return None

    @contextlib.contextmanager
    def _own_builds(self) -> Iterator[None]:
        self.thread.is_ours = True
        try:
            yield
        finally:
            self.thread.is_ours = False

    def after_build(
        self, program: cl.Program, origin: Origin | None, seconds: float
    ) -> None:
        if _LAST_BUILD not in vars(program):
            return
        key, _ = vars(program)[_LAST_BUILD]
        self.log.write({"key": key, "seconds": seconds})
        if origin is None:
            return
        with contextlib.suppress(Exception):
            self.keys[program.int_ptr] = key  # a driver reuses handles
            kernels = [name for name in program.kernel_names.split(";") if name]
            is_prebuilt = origin.format != "source"
            self.log.write({"key": key, "kernels": kernels, "prebuilt": is_prebuilt})
            if (
                self.settings["keeps_ptx"]
                and describe(program.devices[0]).driver == "nvidia"
            ):
                self.log.write(
                    {"key": key, "ptx": program.binaries[0].rstrip(b"\0").decode()}
                )

    def declared(self, loader: str, name: str, options: Options, origin: Origin) -> None:
        if origin.format == "source":
            self.thread.declared = name, options
        else:
            key = text_digest(json.dumps([loader, name, options]))
            self.log.write({"key": key, "declared": (name, options), "prebuilt": True})

    def launched(
        self,
        event: cl.Event,
        queue: Any,
        kernel: Any,
        global_work_size: Sequence[int],
        local_work_size: Sequence[int] | None,
        global_work_offset: Sequence[int] | None = None,
        wait_for: Any = None,
        g_times_l: bool = False,
        allow_empty_ndrange: bool = False,
    ) -> None:
        """Log a launch's shape. It takes the result and arguments of `enqueue_nd_range_kernel`."""
        key = self.keys.get(driver.program_handle_of(kernel))
        sizes = [int(size) for size in global_work_size]
        local = [] if local_work_size is None else [int(size) for size in local_work_size]
        if g_times_l:
            sizes = [count * size for count, size in zip(sizes, local, strict=False)]
        has_offset = global_work_offset is not None and any(global_work_offset)
        launch = kernel.function_name, sizes, local, has_offset
        if key and sizes and all(sizes) and f"{key}{launch}" not in self.launches:
            self.launches.add(f"{key}{launch}")
            self.log.write({"key": key, "launch": launch})
            if self.settings["is_timed"] and describe(queue.device).driver == "pocl":
                self.log.write({"key": key, "launch": launch, "wait": _compile_time(event)})


def _compile_time(launch: cl.Event) -> float:
    """Wait while PoCL compiles a launch's shape, which it does between submitting and running."""
    states = cl.command_execution_status
    # The launch may wait for an event that the command sets only later.
    deadline = time.perf_counter() + _MOST_SECONDS_QUEUED
    while (
        launch.command_execution_status == states.QUEUED and time.perf_counter() < deadline
    ):
        time.sleep(0.0005)
    start = time.perf_counter()
    while launch.command_execution_status == states.SUBMITTED:
        time.sleep(0.0005)
    return time.perf_counter() - start


def _source_of(program: cl.Program) -> tuple[cl.Context, str]:
    unbuilt = patch.source_of(program)
    assert unbuilt  # `patch.build` offers no other
    return unbuilt[0], from_memory(unbuilt[1]).text


def _describe(text: str, effective_options: str) -> dict[str, Any]:
    options, folders = parse(effective_options)
    text.encode()  # no file can hold a lone surrogate
    if "\0" in text:
        raise SourceError("it holds NUL bytes")
    texts, included = includes.reached_files(text, options, search_disk(folders))
    return {"options": options, "texts": texts, "includes": included}
