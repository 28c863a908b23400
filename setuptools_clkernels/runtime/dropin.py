"""A `pyopencl.Program` that finds prebuilt code by content."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl

from . import origins, prebuilt
from .errors import DamagedDataError, SourceError
from .installed import installed_index
from .opencl import driver
from .opencl.driver import Handle
from .origins import Origin
from .source import includes, sources
from .source.identity import content_key
from .source.options import parse

_BuildOptions = str | Sequence[str] | None
_TEXT = "_clkernels_text"  # set while a program holds prebuilt code
_plain_get_info = cl.Program.get_info


def _get_info(self: cl.Program, arg: Any) -> object:
    """The driver knows no source for prebuilt code."""
    if arg == cl.program_info.SOURCE and _TEXT in vars(self):
        return vars(self)[_TEXT]
    return _plain_get_info(self, arg)


def _source(self: cl.Program) -> object:
    return _get_info(self, cl.program_info.SOURCE)


class Program(cl.Program):
    """As `pyopencl.Program`, but `build` uses prebuilt code where that is the same."""

    def build(
        self,
        options: _BuildOptions = None,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: str | None = None,
    ) -> Program:
        found = _adopt(self, options, devices)
        if found:
            prebuilt.settle("Program", found)
        _finish(self, found, functools.partial(super().build, options, devices, cache_dir))
        return self

    def __getattr__(self, attr: str) -> cl.Kernel:
        return origins.pass_on(self, super().__getattr__(attr))

    def all_kernels(self) -> list[cl.Kernel]:
        return [origins.pass_on(self, kernel) for kernel in super().all_kernels()]

    get_info = _get_info
    source = property(_source)


@functools.cache
def patch_pyopencl() -> None:
    """Let every `pyopencl.Program` of this process find this package's prebuilt code.

    That reaches the programs that pyopencl's own arrays and algorithms build.
    """
    plain_build = cl.Program.build

    @functools.wraps(plain_build)
    def build(
        self: cl.Program,
        options: _BuildOptions = None,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: str | None = None,
    ) -> Any:
        found = None if isinstance(self, Program) else _adopt(self, options, devices)
        if found:
            prebuilt.report("pyopencl.Program", found)
        _finish(self, found, lambda: plain_build(self, options, devices, cache_dir))
        return self

    patches = {"build": build, "get_info": _get_info, "source": property(_source)}
    for name, value in patches.items():
        setattr(cl.Program, name, value)


def _finish(
    program: cl.Program, found: Origin | None, build_plainly: Callable[[], object]
) -> None:
    if not found or found.format == "source":
        build_plainly()
        if _TEXT in vars(program):
            return  # another package's patch had it prebuilt
    if found:
        origins.remember(program, found)


def _adopt(
    program: cl.Program, options: _BuildOptions, devices: Sequence[cl.Device] | None
) -> Origin | None:
    """Put prebuilt code into `program` if any fits. None: pyopencl has it in hand."""
    if vars(program).pop(_TEXT, None) is not None:
        # Built again, perhaps with other options: start over from the text.
        driver.set_handle(program, None)
        vars(program).pop(origins.ATTRIBUTE, None)
    unbuilt = driver.source_of(program)
    if not unbuilt or driver.handle_of(program) is not None:
        return None
    context, text = unbuilt
    effective = driver.effective_options(context, options)
    try:
        handle, found = _find(context, text, effective, list(devices or context.devices))
    except (SourceError, OSError) as error:
        handle, found = prebuilt.miss(str(error))
    except DamagedDataError as error:
        prebuilt.warn_of_damage(error)
        handle, found = prebuilt.miss(str(error))
    if handle is not None:
        driver.set_handle(program, handle)
        vars(program)[_TEXT] = text
        # `clkernels record` watches pyopencl's build, which this program now skips.
        if record := getattr(cl, "_clkernels_record", None):
            record(program, text, effective)
    return found


def _find(
    context: cl.Context, text: str, effective_options: str, devices: list[cl.Device]
) -> tuple[Handle | None, Origin]:
    index = installed_index()
    options, folders = parse(effective_options)
    main = sources.from_memory(text)
    if not (records := index.lookup(content_key(main.text, options))):
        return prebuilt.miss("no program with this text and these options was prebuilt")
    attempts = {r.key: prebuilt.Attempt(index, r, context, devices) for r in records}
    if not any(attempt.has_candidates() for attempt in attempts.values()):
        return attempts[records[0].key].miss()
    # Only now, since reading headers can take longer than a miss may add.
    expansion = includes.expand([main], options, sources.search_disk(folders))
    if attempt := attempts.get(content_key(expansion.text, options)):
        return attempt.load_best()
    return prebuilt.miss("its headers differ from those that were prebuilt")
