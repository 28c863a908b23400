"""Runs inside the recorded command, and logs builds and launches as lines of JSON.

Like the loader, it may import only `runtime`, the standard library and pyopencl.
Whatever goes wrong here must not reach the command.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..runtime.errors import SourceError
from ..runtime.opencl import c_api, driver, internals
from ..runtime.source import includes, sources
from ..runtime.source.identity import content_key, text_digest
from ..runtime.source.options import Options, parse
from ..runtime.source.sources import SourceFile
from .posing import pose

LOG_FOLDER_VARIABLE = "_CLKERNELS_RECORD_LOGS"
PROFILE_VARIABLE = "_CLKERNELS_RECORD_PROFILE"


def watch(cl: Any) -> None:
    if LOG_FOLDER_VARIABLE not in os.environ:
        return
    log = _Log(Path(os.environ[LOG_FOLDER_VARIABLE]))
    if profile := os.environ.get(PROFILE_VARIABLE):
        pose(cl, json.loads(Path(profile).read_bytes()))
    else:
        _watch_launches(cl, log)  # another device's shapes are of no use
    plain_build = cl.Program.build

    @functools.wraps(plain_build)
    def build(self: Any, options: Any = None, *args: Any, **kwargs: Any) -> Any:
        if options is not None and not isinstance(options, str | bytes):
            options = list(options)  # it may be a generator
        unbuilt, key = internals.source_of(self), None
        if unbuilt and driver.DECLARED not in vars(self):
            # Before the build, which the local driver may refuse, or die of.
            key = log.attempted(*unbuilt, options)
        if profile and options:
            options = _without_vendors_options(options)
        result = plain_build(self, options, *args, **kwargs)
        log.built(self, key)
        return result

    def found_prebuilt(program: Any, source: str | bytes, effective_options: str) -> None:
        log.built(program, log.describe(source, effective_options), is_prebuilt=True)

    cl.Program.__init__ = internals.noting_source(cl.Program.__init__)
    cl.Program.build = build
    # The loader calls these two, where it does not go through pyopencl's build.
    cl._clkernels_record = found_prebuilt
    cl._clkernels_note = log.declared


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
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.keys: dict[int, str | None] = {}  # by the program's OpenCL handle
        self.written: set[str] = set()
        self.lock = threading.Lock()

    def attempted(self, context: Any, source: str | bytes, options: Any) -> str | None:
        try:
            return self.describe(source, internals.effective_options(context, options))
        except SourceError as error:
            return self._skip(source, options, error)

    def describe(self, source: str | bytes, effective_options: str) -> str | None:
        """Log a program, and give the key of its other events."""
        try:
            event = _describe(sources.from_memory(source).text, effective_options)
        except (SourceError, OSError, ValueError) as error:
            return self._skip(source, effective_options, error)
        self._write(event)
        return str(event["key"])

    def _skip(self, source: str | bytes, options: object, error: Exception) -> str:
        text = sources.from_memory(source).text
        key = text_digest(f"{options}\n{text}")
        self._write({"key": key, "skipped": str(error), "text": text})
        return key

    def built(self, program: Any, key: str | None, *, is_prebuilt: bool = False) -> None:
        with contextlib.suppress(Exception):
            self.keys[program.int_ptr] = key  # a driver reuses handles
            if key:
                kernel = min(program.kernel_names.split(";"))
                self._write({"key": key, "kernel": kernel, "prebuilt": is_prebuilt})

    def declared(self, loader: str, name: str, options: Options, kind: str) -> None:
        event = {"declared": name, "loader": loader, "options": options}
        key = text_digest(json.dumps(event))
        self._write({**event, "key": key, "prebuilt": kind != "source"})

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
