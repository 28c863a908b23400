"""Runs inside the recorded command, and logs its builds and kernel launches.

Like the loader, this module may import only `runtime`, the standard library and pyopencl.
An error in this module must never reach the command.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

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
from .settings import WatcherSettings

_LAST_BUILD = "_clkernels_last_build"  # the attribute of a Program that holds a _LastBuild
_MAX_QUEUED_SECONDS = 2
_POLL_SECONDS = 0.0005


class _LastBuild(NamedTuple):
    """The latest build of a Program that was logged."""

    key: str  # the program's key in the log
    options: Any  # as the command passed them to `Program.build`


class _ThreadState(threading.local):
    # The name and options of a declared kernel that this thread will build from source next.
    declared: tuple[str, Options] | None = None


def watch(log: Log, settings: WatcherSettings) -> None:
    """Patch pyopencl so that this process's builds and launches are written to `log`."""
    log.describe_process()
    watcher = _Watcher(log, settings)
    if settings.profile:
        # Launches are not logged here, because they do not run on the profile's device.
        posing.pose(cl, json.loads(Path(settings.profile).read_bytes()))
    else:
        _watch_launches(cl, watcher)
    _watch_argument_info(cl, watcher)
    patch.add_watcher(watcher)


def _watch_argument_info(cl: Any, watcher: _Watcher) -> None:
    real_get_arg_info = cl.Kernel.get_arg_info

    def get_arg_info(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            if key := watcher.key_of(kernel):
                watcher.log.write(events.ArgumentsInspected(key))
        return real_get_arg_info(kernel, *args, **kwargs)

    cl.Kernel.get_arg_info = get_arg_info


def _watch_launches(cl: Any, watcher: _Watcher) -> None:
    real_enqueue = cl.enqueue_nd_range_kernel

    def enqueue(*args: Any, **kwargs: Any) -> Any:
        event = real_enqueue(*args, **kwargs)
        with contextlib.suppress(Exception):
            watcher.launched(event, *args, **kwargs)
        return event

    cl.enqueue_nd_range_kernel = enqueue
    cl._cl.enqueue_nd_range_kernel = enqueue  # calling a Kernel object uses this name


class _Watcher:
    """Logs each build that the loader's patch reports. It implements `shared.Watcher`."""

    def __init__(self, log: Log, settings: WatcherSettings) -> None:
        self.log = log
        self.settings = settings
        self.is_posing = bool(settings.profile)
        self.has_started_compiler = False
        self.keys_by_handle: dict[int, str] = {}  # by the program's OpenCL handle
        self.logged_launches: set[str] = set()
        self.thread = _ThreadState()

    def key_of(self, kernel: cl.Kernel) -> str | None:
        """Return the log's key for a kernel's program, or None if it was not logged."""
        return self.keys_by_handle.get(driver.program_handle_of(kernel))

    def before_build(self, program: cl.Program, options: Any) -> Any:
        """Log a program, and return the options for the local driver.

        The program is logged before its build, because the driver may refuse it or crash.
        """
        context, text = _context_and_text(program)
        declared = self.thread.declared
        self.thread.declared = None
        vars(program).pop(_LAST_BUILD, None)
        if posing.is_local(context.devices[0]):
            self.log.write(events.BuiltForLocalDevice())
            return options

        started = self._describe_build(context, text, options, declared)
        vars(program)[_LAST_BUILD] = _LastBuild(started.key, options)
        self.log.write(started)
        if self.settings.is_timed:
            self._start_compiler(context)
        if self.is_posing and options:
            return substitutes.local_options(options)
        return options

    def _describe_build(
        self,
        context: cl.Context,
        text: str,
        options: Any,
        declared: tuple[str, Options] | None,
    ) -> events.BuildStarted:
        """Return the event for the start of a build, with the headers that the text includes."""
        source = None
        problem = ""
        try:
            source = _read_source(text, self._options_to_record(context, options))
        except (SourceError, OSError, ValueError) as error:
            problem = str(error)
        devices = [describe(device).to_json() for device in context.devices]
        content = source or [text, str(options)]
        return events.BuildStarted(
            key=text_digest(json.dumps([content, devices, declared])),
            text="" if source else text,
            source=source,
            problem=problem,
            devices=devices,
            private_folders=[str(Path.cwd()), sys.prefix],
            declared=declared,
        )

    def _options_to_record(self, context: cl.Context, options: Any) -> str:
        """Return the options that the driver gets, without the user's PYOPENCL_BUILD_OPTIONS."""
        effective = internals.effective_options(context, options)
        unrecorded = self.settings.unrecorded_options
        # The command may have changed the variable since it started.
        current = " ".join(os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split())
        if not unrecorded or unrecorded not in current:
            return effective
        before, _, after = effective.rpartition(unrecorded)
        return before + after

    def _start_compiler(self, context: cl.Context) -> None:
        """Build an empty kernel once, so that the compiler's start-up time is not measured."""
        if self.has_started_compiler:
            return
        self.has_started_compiler = True
        empty_kernel = f"kernel void start_{os.getpid()}() {{}}"
        with contextlib.suppress(cl.Error):
            driver.build_source(context, empty_kernel, Options())

    def substitute(self, program: cl.Program) -> cl.Program | None:
        """Return a replacement for a program that the local driver refused, or None.

        Without a profile, there is no replacement.
        """
        last_build = _last_build_of(program)
        if last_build is None:
            return None
        built = self._replacement(program, last_build) if self.is_posing else None
        if built is None:
            self.log.write(events.BuildRefused(last_build.key))
        return built

    def _replacement(
        self, program: cl.Program, last_build: _LastBuild
    ) -> cl.Program | None:
        """Build a replacement. Return None if the profile's driver would refuse the text too.

        The first choice is the same text with its headers written in. The second choice
        is kernels that do nothing.
        """
        context, text = _context_and_text(program)
        with contextlib.suppress(SourceError, OSError, ValueError):
            effective = internals.effective_options(context, last_build.options)
            options, folders = parse(effective)
            expansion = includes.expand([from_memory(text)], options, search_disk(folders))
            built = substitutes.build_as_written(context, expansion.text, options)
            if built:
                return built
            built = substitutes.build_empty(context, expansion.text, options, self.settings)
            if built:
                self.log.write(events.KernelsEmptied(last_build.key))
                return built
        return None

    def after_build(
        self, program: cl.Program, origin: Origin | None, seconds: float
    ) -> None:
        """Log the duration and the kernels of a build. `origin` is None if the build failed."""
        last_build = _last_build_of(program)
        if last_build is None:
            return
        key = last_build.key
        kernels = []
        if origin:
            with contextlib.suppress(Exception):
                # A driver reuses handles, so this may replace an older entry.
                self.keys_by_handle[program.int_ptr] = key
                kernels = [name for name in program.kernel_names.split(";") if name]
                self._log_ptx(key, program)
        was_prebuilt = origin is not None and origin.format != "source"
        self.log.write(events.BuildEnded(key, seconds, kernels, was_prebuilt))

    def _log_ptx(self, key: str, program: cl.Program) -> None:
        device = describe(program.devices[0])
        if not self.settings.keeps_ptx or device.driver != "nvidia":
            return
        if device.variables:
            return  # a capture must be made with none of the driver's variables set
        ptx = program.binaries[0].rstrip(b"\0").decode()
        self.log.write(events.PtxMade(key, ptx))

    def declared(self, loader: str, name: str, options: Options, origin: Origin) -> None:
        """Log a call of `load_kernel`, or remember it for the source build that follows."""
        if origin.format == "source":
            self.thread.declared = (name, options)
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
        """Log the sizes of a kernel launch, unless they were logged before.

        The parameters are the result of `enqueue_nd_range_kernel`, and then its arguments.
        """
        key = self.key_of(kernel)
        global_size = [int(size) for size in global_work_size]
        local_size = []
        if local_work_size is not None:
            local_size = [int(size) for size in local_work_size]
        if g_times_l:  # the global size was given in work groups
            dimensions = zip(global_size, local_size, strict=False)
            global_size = [groups * size for groups, size in dimensions]
        is_empty = not global_size or 0 in global_size
        if not key or is_empty:
            return

        has_offset = global_work_offset is not None and any(global_work_offset)
        launch = (kernel.function_name, global_size, local_size, has_offset)
        launch_id = f"{key}{launch}"
        if launch_id in self.logged_launches:
            return
        self.logged_launches.add(launch_id)
        seconds: float = 0
        if self.settings.is_timed and describe(queue.device).driver == "pocl":
            seconds = _measure_pocl_compilation(event)
        self.log.write(events.Launched(key, launch, seconds))


def _measure_pocl_compilation(launch: cl.Event) -> float:
    """Wait while PoCL compiles a kernel for a launch's sizes, and return the seconds.

    PoCL does that work while the launch's status is SUBMITTED.
    """
    states = cl.command_execution_status
    # The launch may be waiting for an event that the command will set only later.
    deadline = time.perf_counter() + _MAX_QUEUED_SECONDS
    while launch.command_execution_status == states.QUEUED:
        if time.perf_counter() >= deadline:
            break
        time.sleep(_POLL_SECONDS)
    start = time.perf_counter()
    while launch.command_execution_status == states.SUBMITTED:
        time.sleep(_POLL_SECONDS)
    return time.perf_counter() - start


def _last_build_of(program: cl.Program) -> _LastBuild | None:
    # `getattr` would make pyopencl look for a kernel of that name.
    return vars(program).get(_LAST_BUILD)


def _context_and_text(program: cl.Program) -> tuple[cl.Context, str]:
    unbuilt = internals.source_of(program)
    assert unbuilt  # watchers are told only about programs that have a text
    context, text = unbuilt
    return context, from_memory(text).text


def _read_source(text: str, effective_options: str) -> events.Source:
    """Read all headers that a text may include.

    Raises SourceError, OSError or ValueError if the program cannot be recorded.
    """
    options, folders = parse(effective_options)
    text.encode()  # raises for a lone surrogate, which no file can hold
    if "\0" in text:
        raise SourceError("it holds NUL bytes")
    files, included = includes.reached_files(text, options, search_disk(folders))
    return events.Source(options, files, included)
