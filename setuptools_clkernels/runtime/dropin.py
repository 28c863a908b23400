"""A `pyopencl.Program` that finds prebuilt code by content."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyopencl as cl

from . import origins, prebuilt
from .errors import DamagedDataError, SourceError
from .installed import installed_index
from .opencl import internals
from .origins import Origin
from .source import sources, trails
from .source.options import parse
from .store import lookup

_BuildOptions = str | Iterable[str] | None
# Set while a program holds prebuilt code, of which the driver knows neither.
_TEXT, _OPTIONS = "_clkernels_text", "_clkernels_options"
_plain_init, _plain_compile = cl.Program.__init__, cl.Program.compile
_plain_get_info = cl.Program.get_info
_plain_get_build_info: Any = cl.Program.get_build_info


def _get_info(self: cl.Program, arg: Any) -> object:
    if arg == cl.program_info.SOURCE and _TEXT in vars(self):
        return vars(self)[_TEXT]
    return _plain_get_info(self, arg)


def _get_build_info(self: cl.Program, device: cl.Device, param: Any) -> object:
    if param == cl.program_build_info.OPTIONS and _OPTIONS in vars(self):
        return vars(self)[_OPTIONS]
    return _plain_get_build_info(self, device, param)


def _compile(self: cl.Program, *given: Any, **named: Any) -> Any:
    _back_to_source(self)
    return _plain_compile(self, *given, **named)


def _source(self: cl.Program) -> object:
    return _get_info(self, cl.program_info.SOURCE)


class Program(cl.Program):
    """As `pyopencl.Program`, but `build` uses prebuilt code where that is the same.

    It takes the same arguments and may be subclassed. Where the package has no code for
    this text, these headers, these options and this device, pyopencl builds it.
    """

    __init__ = internals.noting_source(_plain_init)

    def build(
        self,
        options: _BuildOptions = None,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: str | None = None,
    ) -> Program:
        """Raises what pyopencl does, or NoArtifactError under CLKERNELS_FORMATS."""
        build = functools.partial(super().build, cache_dir=cache_dir)
        _build(self, options, devices, functools.partial(prebuilt.settle, "Program"), build)
        return self

    def __getattr__(self, attr: str) -> cl.Kernel:
        return origins.pass_on(self, super().__getattr__(attr))

    def all_kernels(self) -> list[cl.Kernel]:
        return [origins.pass_on(self, kernel) for kernel in super().all_kernels()]

    def __hash__(self) -> int:
        # pyopencl hashes the OpenCL program, which `build` may replace.
        first: int = vars(self).setdefault("_clkernels_hash", hash(self.int_ptr))
        return first

    compile = _compile
    get_info = _get_info
    get_build_info = _get_build_info
    source = property(_source)


@functools.cache
def patch_pyopencl() -> None:
    """Let every `pyopencl.Program` of this process find this package's prebuilt code.

    That reaches the programs that pyopencl's own arrays and algorithms build. A miss
    always builds from source, since the program may be another package's.
    """
    plain_build = cl.Program.build

    @functools.wraps(plain_build)
    def build(
        self: cl.Program,
        options: Any = None,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: str | None = None,
    ) -> Any:
        build_plainly = functools.partial(plain_build, self, cache_dir=cache_dir)
        if isinstance(self, Program):
            return build_plainly(options, devices)  # it has looked already
        report = functools.partial(prebuilt.report, "pyopencl.Program")
        _build(self, options, devices, report, build_plainly)
        return self

    patches = {
        "__init__": internals.noting_source(cl.Program.__init__),
        "build": build,
        "compile": _compile,
        "get_info": _get_info,
        "get_build_info": _get_build_info,
        "source": property(_source),
    }
    for name, value in patches.items():
        setattr(cl.Program, name, value)


def _build(
    program: cl.Program,
    options: _BuildOptions,
    devices: Sequence[cl.Device] | None,
    announce: Callable[[Origin], None],
    build_plainly: Callable[[Any, Any], object],
) -> None:
    # Either may be a generator, and a miss reads them a second time.
    options = (
        options if options is None or isinstance(options, str | bytes) else list(options)
    )
    devices = None if devices is None else list(devices)
    _back_to_source(program)
    if not (unbuilt := internals.source_of(program)):
        build_plainly(options, devices)
        return
    found = _adopt(program, *unbuilt, options, devices)
    announce(found)
    if found.format == "source":
        build_plainly(options, devices)
        if _TEXT in vars(program):
            return  # another package's patch had it prebuilt
    origins.remember(program, found)


def _back_to_source(program: cl.Program) -> None:
    """A program that is built again, perhaps with other options, starts from its text."""
    if _TEXT in vars(program) and (unbuilt := internals.source_of(program)):
        for name in (_TEXT, _OPTIONS, origins.ATTRIBUTE):
            vars(program).pop(name, None)
        _plain_init(program, *unbuilt)


def _adopt(
    program: cl.Program,
    context: cl.Context,
    source: str | bytes,
    options: _BuildOptions,
    devices: Sequence[cl.Device] | None,
) -> Origin:
    """Put prebuilt code into `program` if any fits."""
    try:
        effective = internals.effective_options(context, options)
        built, found = _find(context, source, effective, devices or context.devices)
    except (SourceError, OSError) as error:
        return prebuilt.miss(str(error))[1]
    except DamagedDataError as error:
        prebuilt.warn_of_damage(error)
        return prebuilt.miss(str(error))[1]
    if built is not None:
        internals.share(built, program)
        text = source if isinstance(source, str) else source.decode(errors="replace")
        vars(program).update({_TEXT: text, _OPTIONS: effective})
        # `clkernels record` watches pyopencl's build, which this program now skips.
        if record := getattr(cl, "_clkernels_record", None):
            record(program, source, effective)
    return found


def _find(
    context: cl.Context,
    source: str | bytes,
    effective_options: str,
    devices: Sequence[cl.Device],
) -> prebuilt.Loaded:
    def has_changed(match: lookup.Match) -> str | None:
        is_same = trails.is_followed(match.trail, sources.search_disk(folders))
        return None if is_same else "its headers differ from those that were prebuilt"

    index = installed_index()
    options, folders = parse(effective_options)
    matches = lookup.by_text(index, sources.from_memory(source).text, options)
    loaded = prebuilt.load_first(index, matches, context, devices, has_changed)
    return loaded or prebuilt.miss(
        "no program with this text and these options was prebuilt"
    )
