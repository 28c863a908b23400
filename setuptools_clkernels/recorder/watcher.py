"""Runs inside the recorded command, and logs builds and launches as lines of JSON.

Like the loader, it may import only `runtime`, the standard library and pyopencl.
Whatever goes wrong here must not reach the command.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..runtime import seam
from ..runtime.errors import SourceError
from ..runtime.opencl import c_api, driver, internals
from ..runtime.opencl.devices import describe
from ..runtime.origins import Origin
from ..runtime.source import includes, sources
from ..runtime.source.identity import content_key, text_digest
from ..runtime.source.options import Options, parse
from ..runtime.source.sources import SourceFile
from .posing import pose

LOG_FOLDER_VARIABLE = "_CLKERNELS_RECORD_LOGS"
PROFILE_VARIABLE = "_CLKERNELS_RECORD_PROFILE"
_KEY = "_clkernels_log_key"  # of a program, while it is built


def watch() -> None:
    if LOG_FOLDER_VARIABLE not in os.environ:
        return
    profile = os.environ.get(PROFILE_VARIABLE)
    log = _Log(Path(os.environ[LOG_FOLDER_VARIABLE]), is_posing=bool(profile))
    if profile:
        pose(cl, json.loads(Path(profile).read_bytes()))
    else:
        _watch_launches(cl, log)  # another device's shapes are of no use
    seam.add_watcher(log)


def _without_vendors_options(options: Any) -> list[Any]:
    pieces = [options] if isinstance(options, str | bytes) else options
    return [re.sub(r"(?<!\S)-cl-(nv|intel)-\S*", "", os.fsdecode(own)) for own in pieces]


def _watch_launches(cl: Any, log: _Log) -> None:
    plain_enqueue = cl.enqueue_nd_range_kernel

    def enqueue(*given: Any, **named: Any) -> Any:
        event = plain_enqueue(*given, **named)
        with contextlib.suppress(Exception):
            log.launched(*given, **named)
        return event

    # Calling a Kernel goes through the second of these.
    cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = enqueue


class _Log:
    def __init__(self, folder: Path, *, is_posing: bool) -> None:
        self.folder, self.is_posing = folder, is_posing
        self.keys: dict[int, str] = {}  # by the program's OpenCL handle
        self.written: set[str] = set()
        self.lock = threading.Lock()

    def before_build(self, program: cl.Program, options: Any) -> Any:
        """Log the program now, since the local driver may refuse it, or die of it."""
        unbuilt = internals.source_of(program)
        assert unbuilt
        context, source = unbuilt
        try:
            effective = internals.effective_options(context, options)
            self._write(event := _describe(sources.from_memory(source).text, effective))
            key = str(event["key"])
        except (SourceError, OSError, ValueError) as error:
            key = self._skip(source, options, error)
        vars(program)[_KEY] = key
        drivers = sorted({describe(device).driver for device in context.devices})
        self._write(
            {
                "key": key,
                "drivers": drivers,
                "of_declared": driver.DECLARED in vars(program),
            }
        )
        return _without_vendors_options(options) if self.is_posing and options else options

    def _skip(self, source: str | bytes, options: object, error: Exception) -> str:
        text = sources.from_memory(source).text
        key = text_digest(f"{options}\n{text}")
        self._write({"key": key, "skipped": str(error), "text": text})
        return key

    def after_build(
        self, program: cl.Program, found: Origin | None, seconds: float
    ) -> None:
        key = vars(program).pop(_KEY)
        if found:
            with contextlib.suppress(Exception):
                self.keys[program.int_ptr] = key  # a driver reuses handles
                kernel = min(program.kernel_names.split(";"))
                self._write(
                    {"key": key, "kernel": kernel, "prebuilt": found.format != "source"}
                )

    def declared(self, loader: str, name: str, options: Options, found: Origin) -> None:
        event = {"declared": name, "loader": loader, "options": options}
        key = text_digest(json.dumps(event))
        self._write({**event, "key": key, "prebuilt": found.format != "source"})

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
            self._write({"key": key, "launch": launch})

    def _write(self, event: dict[str, Any]) -> None:
        # At once, since the process may crash, or end by os._exit as a fork does.
        line = json.dumps(event) + "\n"
        with self.lock, contextlib.suppress(OSError):
            if line not in self.written:
                self.written.add(line)
                with (self.folder / f"{os.getpid()}.jsonl").open("ab") as file:
                    file.write(line.encode())


def _describe(text: str, effective_options: str) -> dict[str, Any]:
    options, folders = parse(effective_options)
    search = sources.search_disk(folders)
    text.encode()  # no file can hold a lone surrogate
    if "\0" in text:
        raise SourceError("it holds NUL bytes")
    texts = {"": text}
    found: dict[str, dict[str, str]] = {}

    def find(includer: str, spelled: str) -> SourceFile | None:
        if Path(spelled[1:-1]).is_absolute():
            raise SourceError("it includes a header by an absolute path")
        if header := search(includer, spelled):
            texts[header.path] = header.text
            found.setdefault(includer, {})[spelled] = header.path
        return header

    expansion = includes.expand([SourceFile("", text)], options, find)
    key = content_key(text, options) + content_key(expansion.text, options)
    return {"key": key, "options": options, "texts": texts, "includes": found}
