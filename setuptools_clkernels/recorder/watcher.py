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
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..runtime import driver, internals, patch
from ..runtime.digests import text_digest
from ..runtime.driver import describe
from ..runtime.errors import SourceError
from ..runtime.expansion import includes
from ..runtime.options import Options, parse
from ..runtime.shared import Origin
from ..runtime.source import from_memory, search_disk
from . import events, posing, substitutes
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
    _watch_argument_info(cl, watcher)
    patch.add_watcher(watcher)


def _watch_argument_info(cl: Any, watcher: _Watcher) -> None:
    plain_get_arg_info = cl.Kernel.get_arg_info

    def get_arg_info(kernel: Any, *given: Any, **named: Any) -> Any:
        with contextlib.suppress(Exception):
            if key := watcher.key_of(kernel):
                watcher.log.write(events.ArgumentsInspected(key))
        return plain_get_arg_info(kernel, *given, **named)

    cl.Kernel.get_arg_info = get_arg_info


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
    declared: object = None  # a kernel that was asked for by name, whose source comes next


class _Watcher:
    """The recorder's `shared.Watcher`."""

    def __init__(self, log: Log, settings: Mapping[str, Any]) -> None:
        self.log = log
        self.settings = settings
        self.is_posing = bool(settings["profile"])
        self.has_started_compiler = False
        self.keys: dict[int, str] = {}  # by the program's OpenCL handle
        self.launches: set[str] = set()
        self.thread = _ThreadState()

    def key_of(self, kernel: cl.Kernel) -> str | None:
        """Return the log's key for a kernel's program, if that was logged."""
        return self.keys.get(driver.program_handle_of(kernel))

    def before_build(self, program: cl.Program, options: Any) -> Any:
        """Log the program now, since the local driver may refuse it or crash on it."""
        context, text = _source_of(program)
        declared = self.thread.declared
        self.thread.declared = None
        vars(program).pop(_LAST_BUILD, None)
        if posing.is_local(context.devices[0]):
            self.log.write(events.BuiltForLocalDevice())
            return options
        source = None
        problem = ""
        try:
            source = _read_source(text, self._options_to_record(context, options))
        except (SourceError, OSError, ValueError) as error:
            problem = str(error)
        devices = [describe(device).to_json() for device in context.devices]
        key = text_digest(json.dumps([source or [text, str(options)], devices, declared]))
        vars(program)[_LAST_BUILD] = key, options
        folders = [str(Path.cwd()), sys.prefix]
        unrecorded_text = "" if source else text
        self.log.write(
            events.BuildStarted(
                key, unrecorded_text, source, problem, devices, folders, declared
            )
        )
        if self.settings["is_timed"]:
            self._start_compiler(context)
        return substitutes.local_options(options) if self.is_posing and options else options

    def _options_to_record(self, context: cl.Context, options: Any) -> str:
        """Return the options that the driver gets, without the user's PYOPENCL_BUILD_OPTIONS."""
        effective = internals.effective_options(context, options)
        unrecorded = self.settings["unrecorded_options"]
        forced = " ".join(os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split())
        if not unrecorded or unrecorded not in forced:  # the command may set the variable
            return effective
        before, _, after = effective.rpartition(unrecorded)
        return before + after

    def _start_compiler(self, context: cl.Context) -> None:
        """Build an empty kernel once, so that no program's time includes the compiler's start."""
        if not self.has_started_compiler:
            self.has_started_compiler = True
            with contextlib.suppress(cl.Error):
                empty = f"kernel void start_{os.getpid()}() {{}}"
                driver.build_source(context, empty, Options())

    def substitute(self, program: cl.Program) -> cl.Program | None:
        """Build the text with its headers written in, or else kernels that do nothing."""
        if not (self.is_posing and _LAST_BUILD in vars(program)):
            return None
        context, text = _source_of(program)
        key, given = vars(program)[_LAST_BUILD]
        with contextlib.suppress(SourceError, OSError, ValueError):
            options, folders = parse(internals.effective_options(context, given))
            whole = includes.expand([from_memory(text)], options, search_disk(folders)).text
            if built := substitutes.build_as_written(context, whole, options):
                return built
            if built := substitutes.build_empty(context, whole, options, self.settings):
                self.log.write(events.KernelsEmptied(key))
                return built
        return None

    def after_build(
        self, program: cl.Program, origin: Origin | None, seconds: float
    ) -> None:
        if _LAST_BUILD not in vars(program):
            return
        key, _ = vars(program)[_LAST_BUILD]
        kernels = []
        with contextlib.suppress(Exception):
            if origin:
                self.keys[program.int_ptr] = key  # a driver reuses handles
                kernels = [name for name in program.kernel_names.split(";") if name]
                self._log_ptx(key, program)
        was_prebuilt = origin is not None and origin.format != "source"
        self.log.write(events.BuildEnded(key, seconds, kernels, was_prebuilt))

    def _log_ptx(self, key: str, program: cl.Program) -> None:
        device = describe(program.devices[0])
        # A capture must be what the driver makes when none of its variables is set.
        if (
            self.settings["keeps_ptx"]
            and device.driver == "nvidia"
            and not device.variables
        ):
            self.log.write(events.PtxMade(key, program.binaries[0].rstrip(b"\0").decode()))

    def declared(self, loader: str, name: str, options: Options, origin: Origin) -> None:
        if origin.format == "source":
            self.thread.declared = name, options
        else:
            key = text_digest(json.dumps([loader, name, options]))
            self.log.write(events.LoadedByName(key, (name, options)))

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
        key = self.key_of(kernel)
        sizes = [int(size) for size in global_work_size]
        local = [] if local_work_size is None else [int(size) for size in local_work_size]
        if g_times_l:
            sizes = [count * size for count, size in zip(sizes, local, strict=False)]
        has_offset = global_work_offset is not None and any(global_work_offset)
        launch = kernel.function_name, sizes, local, has_offset
        if key and sizes and all(sizes) and f"{key}{launch}" not in self.launches:
            self.launches.add(f"{key}{launch}")
            is_timed = self.settings["is_timed"] and describe(queue.device).driver == "pocl"
            seconds = _compile_time(event) if is_timed else 0
            self.log.write(events.Launched(key, launch, seconds))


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
    unbuilt = internals.source_of(program)
    assert unbuilt  # watchers are told only of programs that have a text
    return unbuilt[0], from_memory(unbuilt[1]).text


def _read_source(text: str, effective_options: str) -> events.Source:
    """Collect the headers that a text reaches. Raises an error if it cannot be recorded."""
    options, folders = parse(effective_options)
    text.encode()  # no file can hold a lone surrogate
    if "\0" in text:
        raise SourceError("it holds NUL bytes")
    texts, included = includes.reached_files(text, options, search_disk(folders))
    return events.Source(options, texts, included)
