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

from ..runtime import driver, patch
from ..runtime.driver import describe
from ..runtime.errors import SourceError
from ..runtime.expansion import includes
from ..runtime.options import Options, parse
from ..runtime.shared import Origin
from ..runtime.source import from_memory, search_disk, text_digest
from . import substitutes
from .log import Log
from .posing import pose

_KEYS = "_clkernels_log_keys"  # of a program: those of its last build, and its options


def watch(folder: Path, settings: Mapping[str, Any]) -> None:
    """Log into `folder`. `settings` are those that `observation` writes."""
    watcher = _Watcher(Log(folder), settings)
    if settings["profile"]:
        os.environ["CLKERNELS_FORMATS"] = "source"  # no other device's code for this driver
        pose(cl, json.loads(Path(settings["profile"]).read_bytes()))
    else:
        _watch_launches(cl, watcher)  # another device's launches are of no use
    patch.add_watcher(watcher)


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
    declared = ""  # the key of a kernel that was asked for by name, whose source comes next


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
            event = _describe(text, patch.effective_options(context, options))
        except (SourceError, OSError, ValueError) as error:
            event = {"skipped": str(error), "text": text, "given": str(options)}
        key = text_digest(json.dumps(event))
        declared, self.thread.declared = self.thread.declared, ""
        vars(program)[_KEYS] = [key, declared] if declared else [key], options
        drivers = sorted({describe(device).driver for device in context.devices})
        folders = [str(Path.cwd()), sys.prefix]
        self.log.write(
            {
                **event,
                "key": key,
                "drivers": drivers,
                "folders": folders,
                "of_declared": bool(declared),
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
            options, folders = parse(patch.effective_options(context, given))
            main = [from_memory(text)]
            whole = includes.expand(main, options, search_disk(folders)).text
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
        self, program: cl.Program, origin: Origin | None, seconds: float
    ) -> None:
        if self.thread.is_ours:
            return
        keys, _ = vars(program)[_KEYS]
        for key in keys:
            self.log.write({"key": key, "seconds": seconds})
        if origin:
            with contextlib.suppress(Exception):
                self.keys[program.int_ptr] = keys[0]  # a driver reuses handles
                kernels = [name for name in program.kernel_names.split(";") if name]
                is_prebuilt = origin.format != "source"
                self.log.write(
                    {"key": keys[0], "kernels": kernels, "prebuilt": is_prebuilt}
                )

    def declared(self, loader: str, name: str, options: Options, origin: Origin) -> None:
        event = {"declared": name, "loader": loader, "options": options}
        key = text_digest(json.dumps(event))
        self.thread.declared = key if origin.format == "source" else ""
        self.log.write({**event, "key": key, "prebuilt": origin.format != "source"})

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
        if not (key := self.keys.get(driver.program_handle_of(kernel))):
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
    unbuilt = patch.source_of(program)
    assert unbuilt  # the seam offers no other
    return unbuilt[0], from_memory(unbuilt[1]).text


def _describe(text: str, effective_options: str) -> dict[str, Any]:
    options, folders = parse(effective_options)
    text.encode()  # no file can hold a lone surrogate
    if "\0" in text:
        raise SourceError("it holds NUL bytes")
    texts, found = includes.reached_files(text, options, search_disk(folders))
    return {"options": options, "texts": texts, "includes": found}
