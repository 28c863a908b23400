"""Runs inside the recorded command, and logs builds and launches as lines of JSON.

Like the loader, it may import only `runtime`, the standard library and pyopencl.
"""

from __future__ import annotations

import functools
import json
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..runtime.errors import SourceError
from ..runtime.opencl import c_api, driver
from ..runtime.source import includes, sources
from ..runtime.source.identity import content_key
from ..runtime.source.options import parse
from ..runtime.source.sources import SourceFile

LOG_FOLDER_VARIABLE = "_CLKERNELS_RECORD_LOGS"


def watch(cl: Any) -> None:
    if LOG_FOLDER_VARIABLE not in os.environ:
        return
    log = _Log(Path(os.environ[LOG_FOLDER_VARIABLE]))
    plain_build, plain_enqueue = cl.Program.build, cl.enqueue_nd_range_kernel

    @functools.wraps(plain_build)
    def build(self: Any, options: Any = None, *args: Any, **kwargs: Any) -> Any:
        unbuilt = driver.source_of(self)
        result = plain_build(self, options, *args, **kwargs)
        if unbuilt and not driver.is_declared(self):
            log.built(self, unbuilt[1], driver.effective_options(unbuilt[0], options))
        else:
            log.forget(self)
        return result

    def enqueue(
        queue: Any,
        kernel: Any,
        global_work_size: Any,
        local_work_size: Any,
        global_work_offset: Any = None,
        wait_for: Any = None,
        g_times_l: bool = False,
        allow_empty_ndrange: bool = False,
    ) -> Any:
        shape = (global_work_size, local_work_size, global_work_offset)
        event = plain_enqueue(
            queue, kernel, *shape, wait_for, g_times_l, allow_empty_ndrange
        )
        log.launched(kernel, *shape, g_times_l=g_times_l)
        return event

    cl.Program.build = build
    # Calling a Kernel goes through the second of these.
    cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = enqueue
    cl._clkernels_record = log.built


class _Log:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.keys: dict[int, str] = {}  # by the program's OpenCL handle
        self.written: set[str] = set()
        self.lock = threading.Lock()

    def forget(self, program: Any) -> None:
        self.keys.pop(program.int_ptr, None)  # a driver reuses handles

    def built(self, program: Any, text: str, effective_options: str) -> None:
        self.forget(program)
        kernel = min(program.kernel_names.split(";")) or "program"
        try:
            event = _describe(text, effective_options)
        except (SourceError, OSError) as error:
            self._write({"skipped": f"{kernel} is not recorded: {error}"})
        else:
            self.keys[program.int_ptr] = event["key"]
            self._write({**event, "kernel": kernel})

    def launched(
        self,
        kernel: Any,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        offset: Sequence[int] | None,
        *,
        g_times_l: bool,
    ) -> None:
        if not (key := self.keys.get(c_api.program_of(kernel.int_ptr))):
            return
        sizes = [int(size) for size in global_size]
        local = [] if local_size is None else [int(size) for size in local_size]
        if g_times_l:
            sizes = [count * size for count, size in zip(sizes, local, strict=False)]
        launch = {
            "kernel": kernel.function_name,
            "global_size": sizes,
            "local_size": local,
            "has_offset": offset is not None and any(offset),
        }
        if sizes and all(sizes):
            self._write({"key": key, "launch": launch})

    def _write(self, event: dict[str, Any]) -> None:
        # At once, since the process may crash, or end by os._exit as a fork does.
        line = json.dumps(event) + "\n"
        with self.lock:
            if line not in self.written and self.folder.is_dir():
                self.written.add(line)
                with (self.folder / f"{os.getpid()}.jsonl").open("ab") as file:
                    file.write(line.encode())


def _describe(text: str, effective_options: str) -> dict[str, Any]:
    options, folders = parse(effective_options)
    search = sources.search_disk(folders)
    texts = {"": sources.from_memory(text).text}
    found: dict[str, dict[str, str]] = {}

    def find(includer: str, spelled: str) -> SourceFile | None:
        if Path(spelled[1:-1]).is_absolute():
            raise SourceError("it includes a header by an absolute path")
        if header := search(includer, spelled):
            texts[header.path] = header.text
            found.setdefault(includer, {})[spelled] = header.path
        return header

    expansion = includes.expand([SourceFile("", texts[""])], options, find)
    key = content_key(expansion.text, options)
    return {"key": key, "options": options, "texts": texts, "includes": found}
